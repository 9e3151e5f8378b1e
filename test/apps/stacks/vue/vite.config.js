import vue from '@vitejs/plugin-vue';

export default {
  plugins: [vue()],
  server: { proxy: { '/sync': { target: `ws://127.0.0.1:${process.env.API_PORT}`, ws: true } } },
};

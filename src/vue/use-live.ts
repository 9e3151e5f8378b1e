import { getCurrentInstance, onMounted, type Ref, shallowRef } from 'vue';

/** False on the server, and while a component takes over the server's markup, which it has to match. */
export function useLive(): Readonly<Ref<boolean>> {
  const component = getCurrentInstance();
  // Only in hydration does a component have an element before it is mounted.
  const isHydrating = Boolean(component?.vnode.el && !component.isMounted);
  const isLive = shallowRef(typeof document !== 'undefined' && !isHydrating);
  if (isHydrating) {
    onMounted(() => {
      isLive.value = true;
    });
  }
  return isLive;
}

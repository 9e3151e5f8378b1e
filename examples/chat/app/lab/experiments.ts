import type { Chat } from 'tabpost';
import type { Body } from '../../shared/types.ts';

const PHOTO_BYTES = 4_000_000;

interface Experiment {
  label: string;
  start(chat: Chat<Body>, ordered: boolean): Promise<void>;
}

export const EXPERIMENTS: Experiment[] = [
  {
    label: 'Five quick messages',
    async start(chat, ordered) {
      for (const text of ['One', 'Two', 'Three', 'Four', 'Five']) chat.send({ text }, { ordered });
    },
  },
  {
    label: '4 MB photo and two texts',
    async start(chat, ordered) {
      chat.send({ text: 'Look at this' }, { files: [await paintPhoto()], ordered });
      for (const text of ['Taken last night', 'What do you think?']) chat.send({ text }, { ordered });
    },
  },
  {
    label: '1,000 at once',
    async start(chat, ordered) {
      for (let count = 1; count <= 1000; count++) chat.send({ text: `Burst ${count}` }, { ordered });
    },
  },
];

/** Hills at dusk, padded to its size. A JPEG decoder ignores what follows the picture. */
async function paintPhoto(): Promise<File> {
  const [width, height] = [840, 480];
  const canvas = new OffscreenCanvas(width, height);
  const pen = canvas.getContext('2d');
  if (!pen) throw new Error('This browser cannot paint the photo.');

  const sky = pen.createLinearGradient(0, 0, 0, height);
  for (const [index, colour] of ['#33397f', '#d9698a', '#ffc078'].entries())
    sky.addColorStop(index / 3, colour);
  pen.fillStyle = sky;
  pen.fillRect(0, 0, width, height);
  pen.fillStyle = '#fff3bf';
  pen.arc(560, 250, 56, 0, 2 * Math.PI);
  pen.fill();

  for (const [layer, colour] of ['#8a4f7d', '#563a6b', '#28254b'].entries()) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.moveTo(0, height);
    for (let x = 0; x <= width; x += 10) {
      pen.lineTo(x, 280 + 62 * layer + 30 * Math.sin(x / 130 + 2.2 * layer) + 9 * Math.sin(x / 47 + layer));
    }
    pen.lineTo(width, height);
    pen.fill();
  }

  const picture = await canvas.convertToBlob({ type: 'image/jpeg', quality: 0.92 });
  return new File([picture, new Uint8Array(PHOTO_BYTES - picture.size)], 'dusk.jpg', { type: picture.type });
}

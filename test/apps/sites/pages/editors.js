import { registerRichText } from '@lexical/rich-text';
import { Editor } from '@tiptap/core';
import { StarterKit } from '@tiptap/starter-kit';
import { $getRoot, createEditor } from 'lexical';
import Quill from 'quill';
import 'trix';
import tinymce from 'tinymce';
import 'tinymce/icons/default';
import 'tinymce/models/dom';
import 'tinymce/themes/silver';

/** Each puts its editor in `box`, and gives the functions that read its document and empty it. */
const EDITORS = {
  Quill(box) {
    const quill = new Quill(box);
    return [() => quill.getContents(), () => quill.setText('')];
  },
  Tiptap(element) {
    const editor = new Editor({ element, extensions: [StarterKit] });
    return [() => editor.getJSON(), () => editor.commands.clearContent()];
  },
  Lexical(box) {
    const editor = createEditor();
    editor.setRootElement(Object.assign(box, { contentEditable: true }));
    registerRichText(editor);
    return [() => editor.getEditorState(), () => editor.update(() => $getRoot().clear())];
  },
  Trix(box) {
    const trix = box.appendChild(document.createElement('trix-editor'));
    return [() => trix.value, () => trix.editor.loadHTML('')];
  },
  async TinyMCE(target) {
    const [editor] = await tinymce.init({
      target,
      license_key: 'gpl',
      skin: false,
      content_css: false,
      menubar: false,
      toolbar: false,
    });
    return [() => editor.getContent(), () => editor.setContent('')];
  },
};

const main = document.querySelector('main');
main.innerHTML = '<output></output><div></div>';
const [read, empty] = await EDITORS[location.hash.slice(1)](main.lastChild);
const button = main.appendChild(
  Object.assign(document.createElement('button'), { id: 'post', textContent: 'Post' }),
);
button.onclick = async () => {
  const response = await fetch('/notes', { method: 'POST', body: JSON.stringify({ doc: read() }) });
  main.firstChild.append(await response.text());
  empty();
};

// The user's own image as the example: opened from a file, pasted, or dropped anywhere on the page.

import { callApi } from "../base/api.js";
import { byId } from "../base/dom.js";
import { clearNotice, showNotice } from "../base/notice.js";
import { searchByImage } from "./actions.js";

const MAX_UPLOAD_MB = 20; // the server refuses more
const BYTES_PER_MB = 2 ** 20;

/** Connect the three ways to give a file. */
export function setUpUploads() {
  const fileInput = byId("file");
  byId("choose").addEventListener("click", () => fileInput.click());
  fileInput.addEventListener("change", async () => {
    await uploadExample(fileInput.files[0]);
    fileInput.value = ""; // so that choosing the same file again counts as a change
  });

  addEventListener("paste", (event) => uploadExample(event.clipboardData.files[0]));

  addEventListener("dragover", (event) => event.preventDefault()); // or the browser allows no drop
  addEventListener("drop", (event) => {
    event.preventDefault();
    uploadExample(event.dataTransfer.files[0]);
  });
}

/** Send the file to the server, and make it the only example. */
async function uploadExample(file) {
  if (!file) return;
  if (file.size > MAX_UPLOAD_MB * BYTES_PER_MB) {
    showNotice(`That file is over the limit of ${MAX_UPLOAD_MB} MB.`);
    return;
  }
  showNotice("Reading your image…", { persistent: true });
  try {
    const { key } = await callApi("uploads", { body: file });
    clearNotice();
    searchByImage({ upload: [key] });
  } catch (error) {
    showNotice(error.message);
  }
}

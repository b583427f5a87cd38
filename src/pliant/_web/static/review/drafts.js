// What this tab has shown and chosen, and not yet stored. It outlasts a reload. Sending it twice stores it once.

import { callApi, reviewPath } from "../base/api.js";
import { countOf } from "../base/format.js";
import { showNotice } from "../base/notice.js";

const randomName = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** The name under which the server holds images for this tab, so that other people get other images. */
export const CLIENT = (sessionStorage.client ??= randomName());

/** The draft of one screenful: the `ids` that are shown, and the `answers` that have been chosen. */
export class Draft {
  #key;

  /** `names` say whose it is, down to the question, since a name can be used again. */
  constructor(...names) {
    this.#key = JSON.stringify(names);
  }

  read() {
    return JSON.parse(sessionStorage.getItem(this.#key)) ?? {};
  }

  update(changes) {
    sessionStorage.setItem(this.#key, JSON.stringify({ ...this.read(), ...changes }));
  }

  /** Store a grid's answers in a review, forget the draft, and return the number of their batch. */
  async send(review, { answers, confirmed }) {
    const content = JSON.stringify([answers, confirmed]);
    if (this.read().sent !== content) this.update({ sent: content, receipt: randomName() });
    const body = { answers, confirmed, receipt: this.read().receipt };
    const { batch, passed_over: passedOver } = await callApi(reviewPath(review, "answers"), { body });
    sessionStorage.removeItem(this.#key);
    if (passedOver) showNotice(`Someone had answered ${countOf(passedOver, "image")} meanwhile. Their answers stay.`);
    return batch;
  }
}

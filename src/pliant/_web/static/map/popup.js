// The popup for a tile that the user has clicked on the map.

import { callApi, reviewPath } from "../base/api.js";
import { faint, h } from "../base/dom.js";
import { fileName } from "../base/format.js";
import { oneAtATime, showNotice } from "../base/notice.js";
import { itemPicture } from "../base/pictures.js";
import { updateState } from "../base/state.js";
import { pickExample } from "../query/actions.js";
import { questionGrid } from "../review/cards.js";
import { Draft } from "../review/drafts.js";
import { searchOnlyIn } from "./toolbar.js";

const IMAGE_SIZE = 256; // pixels

/** Build the content for a tile of a scene. While a `review` that has the tile is on the map, it can be answered. */
export async function tilePopup(tile, scene, review, close) {
  function closing(action) {
    return () => {
      close();
      action();
    };
  }

  const picture = [itemPicture(tile, IMAGE_SIZE), h("p", {}, fileName(tile.id), " ", faint(tile.date))];
  return h(
    "div",
    { class: "tile-popup", "data-id": tile.id },
    (review && (await answerForm(tile, review, close))) || picture,
    review?.unit !== "cells" && h("button", { onclick: closing(() => pickExample(tile.id)) }, "Use as the example"),
    scene && h("button", { onclick: closing(() => searchOnlyIn(scene)) }, "Search only this scene"),
  );
}

/** Build the form that answers a tile, or return null if the review does not have the tile. */
async function answerForm(tile, review, close) {
  const call = (route, body) => callApi(reviewPath(review.name, route), { body });
  const { items } = await call("predictions", { ids: [tile.id] });
  if (!items.length) return null;
  const grid = questionGrid(items, { vocabulary: review.vocabulary, withProposals: true });
  const form = h("div", { class: "questions" }, grid.element);

  const confirm = oneAtATime(form, async () => {
    const batch = await new Draft(review.name, tile.id).send(review.name, grid.read());
    close();
    updateState({});
    if (!batch) return;
    const undo = oneAtATime(form, async () => {
      await call("undo", { batch });
      updateState({});
    });
    showNotice("Your answer is stored.", { undo });
  });
  return [form, h("button", { class: "primary", onclick: confirm }, "Confirm")];
}

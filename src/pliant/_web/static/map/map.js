// The Map view: the scenes where they lie on Earth, with a search's hits or a review's result on them.

import { askApi, callApi, Refusal } from "../base/api.js";
import { h, message, redraw, whenDrawn } from "../base/dom.js";
import { noticingErrors } from "../base/notice.js";
import { persistent } from "../base/patch.js";
import { isReturnVisit } from "../base/places.js";
import { queryRequest } from "../base/requests.js";
import { currentState, hasQuery, isChange, recordState, StaleState, updateState } from "../base/state.js";
import { Results } from "../images/results.js";
import { Earth, ScenePixels } from "./grounds.js";
import { Layer, spanOf } from "./layers.js";
import { tilePopup } from "./popup.js";
import { Sheet } from "./sheet.js";
import { areaButtons, dateMenu, dateParameter, datesOf, flipButton, outlineKey, sceneMenu } from "./toolbar.js";

const HIT_MARGIN = 1.5; // tiles that are shown on each side of a hit
const RESULT_MARGIN = 0.1; // of the extent of a review's results

let view = null; // outlives a drawing, so that the map is not built again

/** Fetch what the map shows, and return the view's element. Its `onceInPage` fills it, since the map needs a size. */
export async function mapView(state, collection, signal) {
  const [layout, results] = await Promise.all([
    askApi("map", { signal }),
    hasQuery(state) ? Results.fetch(state, collection, signal) : null,
  ]);
  const listed = [...layout.scenes, layout.imported].filter(Boolean);
  if (!listed.length) return message("No scenes", "Index GeoTIFFs to see them here.");

  const hits = results?.columns.flatMap((column) => column.hits).filter(isOnMap) ?? [];
  const scenes = await withOtherScenes(listed, hits, state, signal);
  if (state.date && !datesOf(scenes).includes(state.date)) {
    throw new StaleState(`No scene has the date “${state.date}”.`, { date: "" });
  }
  const dates = state[dateParameter(state)];
  const shownDates = dates ? (await askApi("map/dates", { body: { dates }, signal })).dates : null;
  const layer = await Layer.fetch(state, results, shownDates, signal);

  view ??= new MapView();
  view.prepare();
  const isReturn = isReturnVisit();
  const content = { layout: { ...layout, scenes }, results, hits, layer, shownDates, collection, isReturn };
  return Object.assign(view.element, { onceInPage: () => view.update(content) });
}

/** The server lists a limited number of scenes. Return those, with any others that the hits or the address name. */
async function withOtherScenes(listed, hits, state, signal) {
  const known = new Set(listed.map(({ number }) => String(number)));
  const wanted = new Set([state.scene, ...hits.map((hit) => String(hit.scene))].filter(Boolean)).difference(known);
  const fetchScene = (number) =>
    askApi(`scenes/${encodeURIComponent(number)}`, { signal }).catch((error) => {
      if (!(error instanceof Refusal) || number !== state.scene) throw error;
      throw new StaleState(`The collection has no scene “${number}”.`, { scene: "", at: "" });
    });
  return [...listed, ...(await Promise.all([...wanted].map(fetchScene)))];
}

class MapView {
  #heading = h("div", { class: "map-heading" });
  #toolbar = h("div", { class: "lead" });
  #stage = h("div", { class: "stage" });
  #list = h("div", { class: "scroller", "data-scroll": "hits" });
  #sheet = null;
  #content = null;
  #shownQuery = null;
  #shownReview = null;
  #wasInPage = false;

  constructor() {
    const body = h("div", { class: "map" }, this.#stage, this.#list);
    this.element = persistent(h("div", { class: "map-view" }, this.#heading, this.#toolbar, body));
    const lightUp = ({ target }) =>
      this.#sheet.outlines.highlight(target.closest(".card")?.dataset.id, currentState().hit);
    this.#list.addEventListener("pointerover", lightUp);
    this.#list.addEventListener("focusin", lightUp);
  }

  update(content) {
    this.#content = content;
    const top = this.#sceneOf(currentState().scene);
    if (top && !this.#isShown(top)) recordState({ scene: "" }); // its name must not stand over another date's pixels
    const state = currentState();
    const isPlaced = content.isReturn && (state.at || state.scene);
    const query = JSON.stringify({ ...queryRequest(state), dates: null }); // another date is of the same place
    const isNewSearch = query !== this.#shownQuery && !isPlaced;
    const review = content.layer.review?.name ?? null;
    const isNewReview = review && (review !== this.#shownReview || !this.#wasInPage) && !isPlaced;
    this.#shownQuery = query;
    this.#shownReview = review;

    this.#drawAround(state); // first, since what is round the map decides its size
    this.#place(state);
    if (isNewSearch && !review) this.#bringHitsIntoSight();
    const changes = isNewReview && this.#bringResultsIntoSight();
    this.#drawAround(currentState());
    this.#drawOnMap(currentState());
    if (changes) updateState(changes, { replace: true });
  }

  /** Note whether the map is on screen, before the page is drawn again. */
  prepare() {
    this.#wasInPage = this.element.isConnected;
  }

  /** Return whether a scene has a date that is on show. One with no place on Earth is shown alone, whatever its date. */
  #isShown = (scene) => {
    const { shownDates } = this.#content;
    return !shownDates || !scene.outline || datesOf([scene]).some((date) => shownDates.includes(date));
  };

  /** Go to a review's results. If other dates hide them, return the changes that show the date which has most. */
  #bringResultsIntoSight() {
    const { layer, shownDates } = this.#content;
    const placed = layer.results.filter(isOnMap);
    const ofChosenScene = placed.filter(({ scene }) => String(scene) === currentState().scene);
    const all = ofChosenScene.length ? ofChosenScene : placed;
    const onShow = all.filter(({ date }) => !shownDates || shownDates.includes(date));
    if (!all.length) return null;

    recordState({ scene: ofChosenScene.length ? currentState().scene : "", hit: "" });
    const isHidden = !onShow.length || onShow.some(this.#otherDateTest(currentState(), this.#groundFor(currentState())));
    const tiles = isHidden ? commonest(onShow.length ? onShow : all, ({ date }) => date) : onShow;
    const ofMainScene = commonest(tiles, ({ scene }) => scene);
    const mainScene = this.#sceneOf(ofMainScene[0].scene);
    if (!mainScene) return null; // it is beyond the scenes that are listed
    if (!mainScene.outline) recordState({ scene: String(mainScene.number) });

    const sheet = this.#useGround(this.#groundFor(currentState()));
    const fit = (some) =>
      sheet.fit(
        some.flatMap((tile) => sheet.ground.tileOutline(tile) ?? []),
        some.length === 1 ? HIT_MARGIN : RESULT_MARGIN,
      );
    fit(tiles);
    if (sheet.isDot(mainScene)) fit(ofMainScene);
    recordState({ at: sheet.position });
    return isHidden && { [dateParameter(currentState())]: tiles[0].date ?? "" };
  }

  #sceneOf(number) {
    return this.#content.layout.scenes.find((scene) => String(scene.number) === String(number));
  }

  /** Show the state's ground: at its position, or else at its hit, or else at its scene, or else whole. */
  #place(state) {
    const sheet = this.#useGround(this.#groundFor(state));
    if (sheet.goTo(state.at)) return;
    const hit = this.#content.hits.find(({ id }) => id === state.hit);
    const hitOutline = hit && sheet.ground.tileOutline(hit);
    const scene = this.#sceneOf(state.scene);
    if (hitOutline) sheet.fit(hitOutline, HIT_MARGIN);
    else if (scene) sheet.fit(sheet.ground.sceneOutline(scene));
    else sheet.fitAll();
  }

  #groundFor(state) {
    const { layout } = this.#content;
    const scene = this.#sceneOf(state.scene);
    const isOnEarth = scene ? scene.outline : layout.scenes.some(({ outline }) => outline);
    return isOnEarth ? new Earth(layout) : new ScenePixels(scene ?? layout.scenes[0]);
  }

  #useGround(ground) {
    if (this.#sheet?.ground.key !== ground.key) {
      this.#sheet?.close();
      this.#sheet = new Sheet(ground, {
        basemap: this.#content.layout.basemap,
        onPick: noticingErrors((point) => this.#openPopup(point)),
        onMove: () => this.#recordPosition(),
      });
      this.#stage.replaceChildren(this.#sheet.element);
    }
    this.#sheet.ground = ground;
    return this.#sheet;
  }

  /** While a new address is being drawn, the map still shows the old one, whose position must not go into it. */
  #recordPosition() {
    const isSettled = this.#sheet.isOpen && !this.element.closest("[aria-busy]");
    if (!isSettled) return;
    recordState({ at: this.#sheet.position });

    // The menu of scenes must not name one that has been left behind.
    const top = this.#sceneOf(currentState().scene);
    if (top?.outline && this.#sheet.ground.isEarth && !this.#sheet.meets(top.outline)) {
      recordState({ scene: "" });
      this.#drawAround(currentState());
      this.#drawOnMap(currentState());
    }
  }

  /** Make sure that some hit can be seen: lay its scene on top, and go there if none is in sight. */
  #bringHitsIntoSight() {
    const { hits } = this.#content;
    const state = currentState();
    const inSight = hits.filter((hit) => this.#sheet.shows(hit));
    if (!hits.length || inSight.some((hit) => String(hit.scene) === state.scene)) return;

    const best = inSight.find((hit) => hit.date === state.date) ?? inSight[0] ?? hits[0];
    recordState({ ...onTop(best, state), ...(inSight.length === 0 && { at: "" }) });
    if (state.date && !currentState().date) this.#content.shownDates = null;
    this.#place(currentState());
  }

  #goToHit = (hit) => {
    if (!isOnMap(hit)) return updateState({ show: hit.id }); // a photo among the scenes
    updateState({ ...onTop(hit, currentState()), hit: hit.id, at: "" });
    whenDrawn(() => this.#stage.scrollIntoView({ block: "nearest" }));
  };

  #drawAround(state) {
    const { layout, results, hits, layer, collection } = this.#content;
    const click = collection.takes_words ? "Type words above to search, or click" : "Click";
    const hint = h("p", { class: "faint" }, `${click} the map to pick an example.`);
    const limitNote =
      layout.has_more && h("p", { class: "faint" }, "Only the first scenes, and those of the hits, are outlined.");
    redraw(this.#heading, layer.heading() ?? results?.summaries() ?? hint, limitNote);

    const ground = this.#groundFor(state);
    const scene = ground.isEarth ? this.#sceneOf(state.scene) : ground.scenes[0];
    const { review, factor } = layer;
    const canBrush = layer.isOfCells && !collection.read_only;
    redraw(
      this.#toolbar,
      sceneMenu(layout.scenes, scene, hits, this.#isShown),
      ground.isEarth && dateMenu(ground.scenes, state),
      layer.controls(),
      this.#useGround(ground).brush.menuFor(canBrush ? { review, factor, fields: this.#scoredFields(state) } : null),
      ground.isEarth && flipButton(state, this.#datesToFlip(state)),
      outlineKey(results, hits.some(this.#otherDateTest(state, ground))),
      areaButtons(this.#useGround(ground), scene === layout.imported ? null : scene),
    );
    redraw(this.#list, results?.cards({ click: { verb: "Go to", run: this.#goToHit }, currentId: state.hit }));
  }

  #drawOnMap(state) {
    const { results, layer, collection } = this.#content;
    const { ground, imagery, colours, outlines } = this.#sheet;
    imagery.show(this.#sceneFields(state), collection.items);
    colours.show(layer.fields && { ...this.#scoredFields(state), ...layer.fields }, [collection.version, layer.review]);

    const columns = results?.columns ?? [];
    const tiles = {
      hitLists: columns.map(({ hits }) => hits),
      examples: columns[0]?.result?.examples ?? [],
      box: ground.isEarth ? ground.boxCorners(state.within) : null,
      isOfOtherDate: this.#otherDateTest(state, ground),
    };
    outlines.drawScenes();
    outlines.drawTiles(tiles, this.#goToHit);
    outlines.highlight(state.hit);
  }

  /** Return a function that tells whether the picture under a hit is of another date than the hit. */
  #otherDateTest(state, ground) {
    const top = this.#sceneOf(state.scene);
    const dated = ground.isEarth ? ground.scenes.filter((scene) => scene.date && this.#isShown(scene)) : [];
    const stack = dated.toSorted((a, b) => (b === top) - (a === top) || b.date.localeCompare(a.date));
    return (hit) => {
      const shown = (isChange(state) && state.date) || stack.find((scene) => ground.covers(scene, hit))?.date;
      return Boolean(shown) && shown !== hit.date;
    };
  }

  /** Return the fields of a request that say which scenes are on show. */
  #sceneFields(state) {
    const { ground } = this.#sheet;
    if (!ground.isEarth) return { scene: ground.scenes[0].number, pixels: true };
    return { scene: this.#sceneOf(state.scene)?.number, dates: state[dateParameter(state)] || null };
  }

  /** Do likewise for the scenes that are coloured. Change shows on either date. */
  #scoredFields(state) {
    const { layer } = this.#content;
    if (layer.isOfChange) return { dates: spanOf(layer.review.dates) };
    return state.after && !layer.review ? { dates: state.after } : this.#sceneFields(state);
  }

  /** Return the earlier and the later date of the change that is shown, as filters, if one is. */
  #datesToFlip(state) {
    const { layer } = this.#content;
    if (layer.isOfChange) return layer.review.compared_dates;
    const { earlier, date } = this.#content.hits.find((hit) => hit.earlier) ?? {};
    return isChange(state) && earlier ? [earlier.date, date] : null;
  }

  async #openPopup(point) {
    const sheet = this.#sheet;
    const { layer, collection } = this.#content;
    const state = currentState();
    const tileIn = (fields) => callApi("map/tile", { body: { ...fields, point, reach: sheet.reach } });
    let wanted = isChange(state) ? [{ dates: state.after }, { dates: state.before }] : [this.#sceneFields(state)];
    if (layer.review) wanted = [{ ...this.#scoredFields(state), review: layer.review.name }];
    const [tile, earlier] = await Promise.all(wanted.map(tileIn));
    const review = collection.read_only ? null : layer.review;
    const scene = tile.window && this.#sceneOf(tile.scene);
    const content = await tilePopup({ earlier, ...tile }, scene, review, () => sheet.map.closePopup());
    if (sheet.isOpen) sheet.openPopup(point, content);
  }
}

/** Return the largest group of some tiles that have one key, or of equal groups the last. */
function commonest(tiles, keyOf) {
  return [...Map.groupBy(tiles, keyOf).values()].reduce((best, group) => (group.length >= best.length ? group : best));
}

function isOnMap(hit) {
  return hit.scene !== undefined;
}

/** Return the changes that lay a hit's scene on top. A chosen date that would hide it is dropped. */
function onTop(hit, state) {
  return { scene: String(hit.scene), date: hit.date === state.date ? state.date : "" };
}

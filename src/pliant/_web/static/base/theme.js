// The switch between light and dark. The page follows the system until the user chooses; the browser keeps the choice.

import { byId } from "./dom.js";

const STORAGE_KEY = "pliant-theme";

const rootStyle = document.documentElement.style;

/** Apply the stored choice, and connect the switch. */
export function setUpTheme() {
  rootStyle.colorScheme = localStorage.getItem(STORAGE_KEY) ?? "";
  byId("theme").addEventListener("click", toggleTheme);
}

function toggleTheme() {
  const theme = isDark() ? "light" : "dark";
  rootStyle.colorScheme = theme;
  localStorage.setItem(STORAGE_KEY, theme);
}

function isDark() {
  if (rootStyle.colorScheme) return rootStyle.colorScheme === "dark";
  return matchMedia("(prefers-color-scheme: dark)").matches;
}

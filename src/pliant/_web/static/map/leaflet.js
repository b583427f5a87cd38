// Leaflet, which the server takes from its Python package. Give it elements, never strings: it reads those as markup.

export * from "/leaflet/leaflet-src.esm.js";

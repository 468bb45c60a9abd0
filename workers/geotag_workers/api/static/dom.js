// Making elements. A string always becomes text, never markup.
export const byId = (id) => document.getElementById(id);

/** Children that are null, undefined or false are left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

export const button = (label, onclick) => element("button", { type: "button", onclick }, label);

export const jpegUrl = (base64) => `data:image/jpeg;base64,${base64}`;

export const jpeg = (base64, alt) => element("img", { src: jpegUrl(base64), alt });

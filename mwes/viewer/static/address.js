// The view, as the address bar holds it after the "#".

export const current = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Empty values are left out. */
export function encode(values) {
  return new URLSearchParams(
    Object.entries(values).filter(([, value]) => value != null && value !== "" && value !== false),
  );
}

export const link = (values) => `#${encode(values)}`;

/** A step that Back undoes. */
export function go(values) {
  location.hash = link(values);
}

/** Change the address in place, without showing it anew. */
export function amend(changes) {
  history.replaceState(null, "", link({ ...current(), ...changes }));
}

/** The part of an address or a summary that says which recording is meant. */
export const subjectOf = ({ name, upload }) => (upload ? { upload } : { name });

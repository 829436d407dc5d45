// Numbers and logs as people read them. Times are seconds since 1970.

export const dateOf = (time) =>
  time && new Date(1000 * time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const clockOf = (time) => new Date(1000 * time).toLocaleTimeString();
export const brief = (number) => Number(number.toPrecision(4)).toString();

// Programs print a terminal's colours and cursor moves.
export const withoutEscapes = (text) => text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "");

export function durationOf(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function sizeOf(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1).toPrecision(3)) / 3), 4);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

// Within SageMaker's 63 letters, digits and hyphens, and new each time.
export function newName(start) {
  const stem =
    start
      .replace(/[^A-Za-z0-9]+/g, "-")
      .replace(/^-/, "")
      .slice(0, 50)
      .replace(/-$/, "") || "job";
  return `${stem}-${Date.now().toString(36).slice(-6)}`;
}

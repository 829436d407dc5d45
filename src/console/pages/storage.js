import { button, card, empty, h, link, live, note, paged, table } from "./elements.js";
import { dateOf, sizeOf } from "./formats.js";
import { clary } from "./server.js";

const trainable = /\.(csv|tsv|jsonl?|conll|txt)(\.gz)?$/i;

export const parseUri = (uri) => uri.match(/^s3:\/\/([^/]*)\/?(.*)$/s).slice(1);

async function download(name) {
  h("a", { href: (await clary("MakeLink", { kind: "download", name })).link, download: true }).click();
}

export function folderListing(bucket, prefix, whenEmpty) {
  const load = async (after) => {
    const { entries, next } = await clary("Browse", { bucket, prefix, after });
    return { items: entries, next };
  };
  const cellsOf = (entry) => {
    const uri = `s3://${entry.bucket}/${entry.key}`;
    const name = bucket ? entry.key.slice(prefix.lastIndexOf("/") + 1) || "." : entry.bucket;
    if (!entry.modified)
      return [
        link(name, "storage", entry.bucket, entry.key),
        entry.objects.toLocaleString(),
        sizeOf(entry.bytes),
        "",
        "",
      ];
    const train = trainable.test(name) && link("Train on it", "new", uri);
    return [
      button(name, () => download(uri), { kind: "link" }),
      "",
      sizeOf(entry.bytes),
      dateOf(entry.modified),
      train,
    ];
  };
  const render = ({ items }) => {
    if (items.length > 0) return table(["Name", "Files", "Size", "Modified", ""], items.map(cellsOf));
    return empty(
      whenEmpty ?? [
        "Nothing is stored here. ",
        link("Upload a file", "new"),
        ", or copy some with the AWS CLI.",
      ],
    );
  };
  return paged(load, render, { goesOn: () => false });
}

function diskUse() {
  const render = ({ entries, disk_bytes: disk, free_bytes: free }) => {
    const stored = entries.reduce((sum, bucket) => sum + bucket.bytes, 0);
    const meter = h("meter", { value: disk - free, max: disk, "aria-label": "Disk in use" });
    return card(
      meter,
      note(`Objects take ${sizeOf(stored)}. The disk has ${sizeOf(free)} free, of ${sizeOf(disk)}.`),
    );
  };
  return live(() => clary("Browse"), render, { goesOn: () => false });
}

export function storagePage(bucket = "", prefix = "") {
  if (!bucket) return ["Storage", diskUse(), folderListing("", "")];
  const folders = prefix.split("/").slice(0, -1);
  const steps = folders.map((name, index) => [
    " / ",
    link(name, "storage", bucket, `${folders.slice(0, index + 1).join("/")}/`),
  ]);
  const path = h(
    "nav",
    { class: "card", "aria-label": "Folders" },
    link("All buckets", "storage"),
    " / ",
    link(bucket, "storage", bucket),
    steps,
  );
  return ["Storage", path, folderListing(bucket, prefix)];
}

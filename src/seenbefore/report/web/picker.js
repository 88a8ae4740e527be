// The menu of channels.

function showPicker(timeline) {
  const { channels, buckets: { drawn } } = timeline.stream, [summary, list] = byId("picker").children;
  const boxes = drawn.map((at) => element("input", { type: "checkbox", checked: timeline.lanes.includes(at) }));
  const count = () => (summary.textContent = `${timeline.lanes.length} of ${channels.length} channels`);
  list.replaceChildren(...boxes.map((box, at) => element("label", {}, box, " ", channels[drawn[at]])));
  list.onchange = () => {
    timeline.lanes = boxes.flatMap((box, at) => (box.checked ? [drawn[at]] : []));
    timeline.draw();
    timeline.onMove(false);
    count();
  };
  byId("picker").hidden = boxes.length === 1;
  count();
}

function closePickerWhenLeft() {
  const picker = byId("picker");
  for (const kind of ["pointerdown", "focusin"]) {
    document.addEventListener(kind, (event) => (picker.open &&= picker.contains(event.target)));
  }
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !picker.open) return;
    picker.open = false;
    picker.firstElementChild.focus();
  });
}

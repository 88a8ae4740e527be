// The mouse, fingers and keys on the timeline. A finger that moves up or down is left to scroll the page.

const LEAST_DRAG = 8;

function listenToPointer(detail) {
  const stage = byId("stage"), brush = byId("brush"), { timeline, readout } = detail;
  const pointOf = ({ clientX, clientY }) => {
    const { left, top } = stage.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  let start = null;
  const release = () => {
    start = null;
    brush.hidden = true;
  };
  stage.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return release();
    [start] = pointOf(event);
    stage.setPointerCapture(event.pointerId);
  };
  stage.onpointermove = (event) => {
    const [x, y] = pointOf(event);
    if (start !== null) {
      const ends = [start, x].map((pixel) => timeline.pixelOf(timeline.placeOf(pixel)));
      positioned(brush, { left: Math.min(...ends), width: Math.abs(ends[1] - ends[0]) }).hidden = Math.abs(x - start) < LEAST_DRAG;
    }
    if (event.pointerType !== "mouse") return;
    readout.show(timeline.placeOf(x), y);
    stage.style.cursor = timeline.itemAt(x, y, LEAST_DRAG) ? "pointer" : "";
  };
  stage.onpointerup = (event) => {
    if (start === null) return;
    const [x, y] = pointOf(event), ends = [Math.min(start, x), Math.max(start, x)];
    release();
    if (ends[1] - ends[0] >= LEAST_DRAG) return timeline.show(ends.map((pixel) => timeline.placeOf(pixel)), true);
    const item = timeline.itemAt(x, y, event.pointerType === "mouse" ? LEAST_DRAG : 2 * LEAST_DRAG);
    if (item) detail.choose({ item });
    else readout.show(timeline.placeOf(x), y);
  };
  stage.onpointercancel = release;
  stage.onpointerleave = (event) => event.pointerType === "mouse" && readout.hide();
  stage.onblur = () => readout.hide();
  stage.ondblclick = () => timeline.show(timeline.extent);
}

function listenToKeys(detail) {
  const { timeline, readout } = detail;
  const zoom = (factor) => {
    const { place } = readout;
    timeline.zoom(factor, place);
    if (place !== null) readout.show(place, RIBBON + EVENT_LANE + LANE_TITLE);
  };
  const along = (direction) => (event) => (event.shiftKey ? timeline.pan(direction / 2) : readout.step(direction));
  const actions = {
    ArrowLeft: along(-1),
    ArrowRight: along(1),
    "+": () => zoom(1 / 3),
    "=": () => zoom(1 / 3),
    "-": () => zoom(3),
    0: () => timeline.show(timeline.extent),
  };
  byId("stage").onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  };
  byId("detail").parentElement.onkeydown = ({ key, target }) => {
    if (key !== "Escape" || byId("picker").open || byId("detail").hidden) return;
    detail.choose({});
    if (target !== document.body) target.scrollIntoView({ block: "nearest" });
  };
}

function listenToButtons(detail) {
  const { timeline } = detail;
  byId("earlier").onclick = () => timeline.pan(-0.5);
  byId("later").onclick = () => timeline.pan(0.5);
  byId("closer").onclick = () => timeline.zoom(1 / 3);
  byId("wider").onclick = () => timeline.zoom(3);
  byId("whole").onclick = () => timeline.show(timeline.extent);
  byId("clear").onclick = () => {
    detail.choose({});
    byId("stage").focus({ preventScroll: true });
  };
}

// The depth picture as a lit relief, with each head's axes and id.

import { axesOf, blank, strokeLine, themeColour } from "./canvas.js";

const FARTHEST_MM = 8191;
const COLOUR_STOPS = [
  [250, [255, 226, 184]],
  [520, [214, 240, 232]],
  [760, [140, 214, 222]],
  [1100, [84, 140, 206]],
  [2000, [76, 80, 156]],
  [4000, [48, 42, 92]],
  [FARTHEST_MM, [28, 26, 54]],
];
const EDGE_MM = 40;
const REACH = 2;
// The third is negative because a head looks along its -z axis.
const AXIS_LENGTHS_MM = [110, 110, -170];
const LABEL_ABOVE_MM = 150;

const palette = new Uint8Array(3 * (FARTHEST_MM + 1)).map((_, index) => {
  const depth = Math.max(Math.floor(index / 3), COLOUR_STOPS[0][0] + 1);
  const stop = COLOUR_STOPS.findIndex(([mm]) => mm >= depth);
  const [[near, from], [far, to]] = COLOUR_STOPS.slice(stop - 1);
  return from[index % 3] + ((to[index % 3] - from[index % 3]) * (depth - near)) / (far - near);
});

/** A mean along one direction, which hides sensor noise but crosses no edge or hole. */
function blur(depth, into, stride) {
  const last = depth.length - REACH * stride;
  into.set(depth);
  for (let at = REACH * stride; at < last; at++) {
    const centre = depth[at];
    if (!centre) continue;
    let sum = 0;
    for (let step = -REACH; step <= REACH; step++) {
      const other = depth[at + step * stride];
      sum += Math.abs(other - centre) < EDGE_MM ? other : centre;
    }
    into[at] = sum / (2 * REACH + 1);
  }
  return into;
}

function shade(depth, { width, fx, fy }, pixels) {
  pixels.fill(0);
  for (let at = width; at < depth.length - width; at++) {
    const z = depth[at];
    if (!z) continue;
    const right = (((depth[at + 1] || z) - (depth[at - 1] || z)) * fx) / (2 * z);
    const down = (((depth[at + width] || z) - (depth[at - width] || z)) * fy) / (2 * z);
    const lit = (0.3 * right - 0.42 * down + 0.86) / Math.sqrt(right * right + down * down + 1);
    const light = 0.2 + 0.8 * Math.max(lit, 0);
    const colour = 3 * Math.min(z | 0, FARTHEST_MM);
    pixels[4 * at] = palette[colour] * light;
    pixels[4 * at + 1] = palette[colour + 1] * light;
    pixels[4 * at + 2] = palette[colour + 2] * light;
    pixels[4 * at + 3] = 255;
  }
}

export class DepthView {
  #canvas;
  #relief = document.createElement("canvas");
  #image;
  #scratch;
  #axisColours = ["x", "y", "z"].map(themeColour);

  constructor(canvas) {
    this.#canvas = canvas;
  }

  /** The longest side worth asking for. Phones get less, to spare their network. */
  get wantedSide() {
    return this.#canvas.clientWidth > 480 ? 848 : 432;
  }

  clear() {
    blank(this.#canvas);
  }

  draw({ camera, depth, message }, mirrored) {
    const { pen, width, height } = blank(this.#canvas);
    if (!camera) return;
    this.#paintRelief(depth, camera);
    const scale = Math.min(width / camera.width, height / camera.height);
    const scaleX = mirrored ? -scale : scale;
    pen.save();
    pen.translate(width / 2, height / 2);
    pen.scale(scaleX, scale);
    pen.drawImage(this.#relief, -camera.width / 2, -camera.height / 2);
    pen.restore();
    const project = ([x, y, z]) => [
      width / 2 + scaleX * ((camera.fx * x) / z + camera.cx + 0.5 - camera.width / 2),
      height / 2 + scale * ((camera.fy * y) / z + camera.cy + 0.5 - camera.height / 2),
    ];
    for (const head of message.heads) this.#drawHead(pen, head, project);
  }

  #paintRelief(depth, camera) {
    const { width, height } = camera;
    if (this.#image?.width !== width || this.#image.height !== height) {
      Object.assign(this.#relief, { width, height });
      this.#image = new ImageData(width, height);
      this.#scratch = [0, 1].map(() => new Float32Array(width * height));
    }
    const [first, second] = this.#scratch;
    second.set(depth);
    shade(blur(blur(second, first, 1), second, width), camera, this.#image.data);
    this.#relief.getContext("2d").putImageData(this.#image, 0, 0);
  }

  #drawHead(pen, { id, position_mm: centre, quaternion }, project) {
    const origin = project(centre);
    axesOf(quaternion).forEach((axis, index) => {
      const [x, y, z] = centre.map((value, at) => value + axis[at] * AXIS_LENGTHS_MM[index]);
      const tip = project([x, y, Math.max(z, 10)]);
      strokeLine(pen, origin, tip, "#070a11b0", 6.5);
      strokeLine(pen, origin, tip, this.#axisColours[index], 3.5);
    });
    const [x, above] = project([centre[0], centre[1] - LABEL_ABOVE_MM, centre[2]]);
    const y = Math.max(above - 14, 16);
    const label = `id ${id}`;
    Object.assign(pen, { font: "600 13px system-ui", textAlign: "center", textBaseline: "middle" });
    const half = pen.measureText(label).width / 2;
    strokeLine(pen, [x - half, y], [x + half, y], themeColour("accent"), 22);
    pen.fillStyle = "#06231f";
    pen.fillText(label, x, y + 1);
  }
}

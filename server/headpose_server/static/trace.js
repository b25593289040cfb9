// Three values over the last few seconds, with their present figures.

import { blank, strokeLine, themeColour } from "./canvas.js";

const SPAN_MS = 10_000;
const GAP_MS = 500;
const MARGIN = { left: 50, right: 20, top: 14, bottom: 16 };

export class Trace {
  #canvas;
  #figures;
  #colours;
  #options;
  #samples = [];

  /** `ranges` are the axis limits to choose from. `aboutMean` plots each value less its mean. */
  constructor(section, options) {
    this.#canvas = section.querySelector("canvas");
    this.#figures = section.querySelectorAll("dd span");
    this.#colours = [...section.querySelectorAll("dt")].map((name) => getComputedStyle(name).color);
    this.#options = options;
  }

  /** `values` is null while there is no head. */
  add(time, values) {
    this.#samples.push({ time, values });
    while (this.#samples[0].time < time - SPAN_MS) this.#samples.shift();
  }

  clear() {
    this.#samples = [];
  }

  get mean() {
    const known = this.#known;
    const total = (index) => known.reduce((sum, values) => sum + values[index], 0);
    return [0, 1, 2].map((index) => total(index) / (known.length || 1));
  }

  get #known() {
    return this.#samples.map(({ values }) => values).filter(Boolean);
  }

  draw(now) {
    const { ranges, aboutMean, digits } = this.#options;
    const latest = this.#samples.at(-1)?.values;
    this.#figures.forEach((figure, index) => {
      figure.textContent = latest ? formatted(latest[index], digits) : "–";
    });

    const { pen, width, height } = blank(this.#canvas);
    const zero = aboutMean ? this.mean : [0, 0, 0];
    const sizes = this.#known.flatMap((values) => values.map((v, at) => Math.abs(v - zero[at])));
    const largest = Math.max(0, ...sizes);
    const range = ranges.find((limit) => limit >= largest) ?? ranges.at(-1);
    const right = width - MARGIN.right;
    const half = (height - MARGIN.top - MARGIN.bottom) / 2;
    const xOf = (time) => right - ((now - time) / SPAN_MS) * (right - MARGIN.left);
    const yOf = (value) => MARGIN.top + half * (1 - value / range);

    Object.assign(pen, { font: "11px system-ui", textAlign: "right", textBaseline: "middle" });
    pen.fillStyle = themeColour("dim");
    for (const value of [range, 0, -range]) {
      const y = Math.round(yOf(value)) + 0.5;
      strokeLine(pen, [MARGIN.left, y], [right, y], themeColour("line"), 1);
      const label = value > 0 ? `+${value}` : formatted(value, 0);
      pen.fillText(aboutMean && !value ? "mean" : label, MARGIN.left - 8, y);
    }
    this.#colours.forEach((colour, index) => {
      Object.assign(pen, { strokeStyle: colour, lineWidth: 1.8 });
      pen.beginPath();
      let joinUntil = -Infinity;
      for (const { time, values } of this.#samples) {
        if (values && time >= now - SPAN_MS) {
          pen[time < joinUntil ? "lineTo" : "moveTo"](xOf(time), yOf(values[index] - zero[index]));
          joinUntil = time + GAP_MS;
        } else {
          joinUntil = -Infinity;
        }
      }
      pen.stroke();
    });
  }
}

function formatted(value, digits) {
  const size = Math.abs(value).toFixed(digits);
  return value < 0 && Number(size) ? `−${size}` : size;
}

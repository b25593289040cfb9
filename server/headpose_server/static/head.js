// A 3D head that moves as the user's reflection would.

import { axesOf, fitToScreen } from "./canvas.js";

const VERTEX_SHADER = `#version 300 es
const vec3 SKULL_CENTRE = vec3(0, -36, 55);
uniform mat3 rotation;
uniform vec3 shift;
uniform vec2 zoom;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
out vec3 facing;
out float below;
void main() {
  // In a mirror, the camera's x, y and z all point against GL's.
  vec3 seen = -(rotation * (position - SKULL_CENTRE) + shift);
  facing = -(rotation * normal);
  below = position.y + 0.35 * position.z;
  float distance = 1.0 - seen.z / 800.0;
  gl_Position = vec4(seen.xy * zoom, -seen.z / 600.0 * distance, distance);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec3 facing;
in float below;
out vec4 colour;
void main() {
  vec3 n = normalize(gl_FrontFacing ? -facing : facing);
  vec3 key = normalize(vec3(-0.5, 0.6, 0.7));
  float diffuse = pow(0.5 + 0.5 * dot(n, key), 2.6);
  float gloss = pow(max(dot(n, normalize(key + vec3(0, 0, 1))), 0.0), 36.0);
  float rim = pow(1.0 - abs(n.z), 2.5) * smoothstep(-0.4, 0.9, n.x);
  vec3 lit = mix(vec3(0.09, 0.13, 0.23), vec3(0.8, 0.86, 0.95), diffuse)
    + 0.1 * gloss + rim * vec3(0.16, 0.62, 0.55);
  colour = vec4(lit, 1.0) * (1.0 - smoothstep(72.0, 118.0, below));
}`;

const HALF_VIEW_MM = 172;
const MOVEMENT_SHOWN = 0.2;
const MAX_SHIFT_MM = 30;

function vertexNormals(vertices, triangles) {
  const normals = new Float32Array(vertices.length);
  for (let at = 0; at < triangles.length; at += 3) {
    const [a, b, c] = triangles.slice(at, at + 3).map((corner) => 3 * corner);
    const edge = (corner, axis) => vertices[corner + (axis % 3)] - vertices[a + (axis % 3)];
    for (let axis = 0; axis < 3; axis++) {
      const cross = edge(b, axis + 1) * edge(c, axis + 2) - edge(b, axis + 2) * edge(c, axis + 1);
      for (const corner of [a, b, c]) normals[corner + axis] += cross;
    }
  }
  return normals;
}

export class HeadView {
  #canvas;
  #gl;
  #mesh;
  #program;

  constructor(canvas) {
    this.#canvas = canvas;
    this.#gl = canvas.getContext("webgl2");
    // Phones take the context from a page in the background.
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => this.#mesh && this.setMesh(this.#mesh));
  }

  get isSupported() {
    return this.#gl !== null;
  }

  get needsMesh() {
    return this.isSupported && !this.#mesh;
  }

  setMesh(mesh) {
    const gl = this.#gl;
    this.#mesh = mesh;
    this.#program = gl.createProgram();
    const stages = [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]];
    for (const [stage, source] of stages) {
      const shader = gl.createShader(stage);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.#program, shader);
    }
    gl.linkProgram(this.#program);
    gl.useProgram(this.#program);
    const normals = vertexNormals(mesh.vertices_mm, mesh.triangles);
    [new Float32Array(mesh.vertices_mm), normals].forEach((values, location) => {
      gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
      gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, 3, gl.FLOAT, false, 0, 0);
    });
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, new Uint32Array(mesh.triangles), gl.STATIC_DRAW);
    gl.enable(gl.DEPTH_TEST);
  }

  /** `movement` is in millimetres from where the user usually is. */
  draw(quaternion, movement) {
    if (!this.#mesh) return;
    const gl = this.#gl;
    const { width, height } = fitToScreen(this.#canvas);
    const uniform = (name) => gl.getUniformLocation(this.#program, name);
    const zoom = Math.min(width, height) / HALF_VIEW_MM;
    const shift = (mm) => MAX_SHIFT_MM * Math.tanh((MOVEMENT_SHOWN * mm) / MAX_SHIFT_MM);
    gl.viewport(0, 0, this.#canvas.width, this.#canvas.height);
    gl.uniformMatrix3fv(uniform("rotation"), false, axesOf(quaternion).flat());
    gl.uniform3fv(uniform("shift"), movement.map(shift));
    gl.uniform2f(uniform("zoom"), zoom / width, zoom / height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.drawElements(gl.TRIANGLES, this.#mesh.triangles.length, gl.UNSIGNED_INT, 0);
  }
}

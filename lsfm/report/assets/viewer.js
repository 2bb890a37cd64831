// The 3D view of a model. Its data comes from scene.py, and THREE from three.min.js.
(() => {
  "use strict";
  const LIMIT = 3; // standard deviations
  const OPEN_SLIDERS = { shape: 5, colour: 3, expression: 4 };
  const FIELD_OF_VIEW = 20; // degrees; a wider lens distorts a face
  const CLAY = 0xe0d6cc;
  const ARRAYS = { int8: Int8Array, int16: Int16Array, uint16: Uint16Array, uint32: Uint32Array };

  const root = document.getElementById("viewer");
  const $ = (selector) => root.querySelector(selector);
  const scene = JSON.parse(document.getElementById("scene").textContent);

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // ---- From the sliders' values to vertices and colours

  function valuesOf(field) {
    if (!field.values) {
      const text = atob(field.data), bytes = new Uint8Array(text.length);
      for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
      field.values = new ARRAYS[field.type](bytes.buffer);
    }
    return field.values;
  }

  function add(sum, field, weight) {
    if (!weight) return;
    const values = valuesOf(field), step = weight * field.step;
    for (let i = 0; i < sum.length; i++) sum[i] += step * values[i];
  }

  function addPart(sum, part, weights) {
    if (part.mean) add(sum, part.mean, 1);
    part.fields.forEach((field, k) => add(sum, field, weights[k]));
  }

  function addAge(sum, age) {
    const { years, fields } = scene.ages;
    const next = Math.max(1, years.findIndex((year, k) => year >= age || k === years.length - 1));
    const share = (age - years[next - 1]) / (years[next] - years[next - 1]);
    add(sum, fields[next - 1], 1 - share);
    add(sum, fields[next], share);
  }

  function randomWeights({ fields, colouring }) {
    const normal = fields.map(() =>
      Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random()));
    const drawn = colouring?.map((row) => row.reduce((sum, x, k) => sum + x * normal[k], 0));
    return (drawn ?? normal).map((x) => Math.max(-LIMIT, Math.min(LIMIT, x)));
  }

  const size = valuesOf(scene.models[0].shape.mean).length;
  const triangles = valuesOf(scene.triangles);
  const positions = new THREE.BufferAttribute(new Float32Array(size), 3);
  const colours = new THREE.BufferAttribute(new Uint8ClampedArray(size), 3, true);
  const tints = new Float32Array(size);
  const geometry = new THREE.BufferGeometry().setAttribute("position", positions);
  if (triangles.length) geometry.setIndex(new THREE.BufferAttribute(triangles, 1));
  THREE.ColorManagement.enabled = false; // the model's colours go to screen and file as they are
  const surface = triangles.length
    ? new THREE.Mesh(geometry, new THREE.MeshPhongMaterial(
      { side: THREE.DoubleSide, specular: 0x121212, shininess: 18 }))
    : new THREE.Points(geometry, new THREE.PointsMaterial({ size: 5, sizeAttenuation: false }));
  surface.frustumCulled = false;

  let parts, weights, age, stale;

  function deform() {
    positions.array.fill(0);
    for (const kind of ["shape", "expression"]) {
      if (parts[kind]) addPart(positions.array, parts[kind], weights[kind]);
    }
    if (age !== null) addAge(positions.array, age);
    if (triangles.length) geometry.computeVertexNormals();
    if (parts.colour) {
      addPart(tints.fill(0), parts.colour, weights.colour);
      for (let i = 0; i < size; i++) colours.array[i] = 255 * tints[i];
      geometry.setAttribute("color", colours);
    } else {
      geometry.deleteAttribute("color");
    }
    const painted = Boolean(parts.colour) && $("#painted").checked, { material } = surface;
    material.needsUpdate = material.vertexColors !== painted;
    material.vertexColors = painted;
    material.color.set(painted ? 0xffffff : CLAY);
    positions.needsUpdate = colours.needsUpdate = true;
    stale = false;
  }

  // ---- Drawing

  const canvas = $("canvas"), context = canvas.getContext("webgl2",
    { alpha: true, antialias: true, preserveDrawingBuffer: true }); // so that it can be saved
  if (!context) {
    $(".hint").textContent = "This browser has no WebGL, so the model cannot be shown.";
    $(".panel").hidden = true;
    return;
  }
  const renderer = new THREE.WebGLRenderer({ canvas, context, alpha: true });
  renderer.outputColorSpace = THREE.LinearSRGBColorSpace;

  // The stage is turned and scaled so that any model faces the camera and is one unit wide.
  const { axes, target, span } = scene.camera, world = new THREE.Scene();
  surface.matrixAutoUpdate = false;
  surface.matrix.set(...axes.flatMap((axis) => [
    ...axis.map((x) => x / span), -axis.reduce((sum, x, k) => sum + x * target[k], 0) / span,
  ]), 0, 0, 0, 1);
  const camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW, 1, 0.1, 50);
  const distance = 0.57 / Math.tan(FIELD_OF_VIEW * Math.PI / 360);
  camera.position.set(-0.3, 0, 1).setLength(distance);
  for (const [x, y, z, strength] of [[0.45, 0.55, 0.8, 2.2], [-0.9, 0.1, 0.35, 0.55]]) {
    const light = new THREE.DirectionalLight(0xffffff, strength);
    light.position.set(x, y, z);
    camera.add(light, light.target);
  }
  world.add(surface, camera, new THREE.AmbientLight(0xffffff, 0.85));

  const controls = new THREE.OrbitControls(camera, canvas);
  Object.assign(controls, { enableZoom: false, minDistance: distance / 4, maxDistance: 3 * distance });
  // Neither the wheel nor a swipe should trap someone who is only scrolling past.
  canvas.style.touchAction = "pan-y";
  canvas.addEventListener("pointerdown", () => (controls.enableZoom = true));
  canvas.addEventListener("pointerleave", () => (controls.enableZoom = false));
  $(".hint").textContent = matchMedia("(pointer: coarse)").matches
    ? "Drag to turn, pinch to zoom"
    : "Drag to turn; click, then scroll to zoom";

  let frame = 0;
  function draw() {
    frame ||= requestAnimationFrame(() => {
      frame = 0;
      if (stale) deform();
      renderer.render(world, camera);
    });
  }
  controls.addEventListener("change", draw);
  new ResizeObserver(() => {
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width || !height) return;
    renderer.setDrawingBufferSize(width, height, Math.min(devicePixelRatio, 2));
    camera.aspect = width / height;
    camera.zoom = Math.min(1, camera.aspect);
    camera.updateProjectionMatrix();
    draw();
  }).observe(canvas);

  // ---- The panel

  let sliders = [];

  function changed() {
    for (const refresh of sliders) refresh();
    stale = true;
    draw();
  }

  function slider(name, caption, [min, max], get, set) {
    const input = element("input", { type: "range", min, max, step: "any", ariaLabel: name });
    const output = element("output");
    input.addEventListener("input", () => {
      set(input.valueAsNumber);
      changed();
    });
    sliders.push(() => {
      input.value = get() ?? (min + max) / 2;
      output.value = get()?.toFixed(1) ?? "any";
    });
    return element("label", {}, element("span", {}, ...caption), input, output);
  }

  function heading(title, remark) {
    return element("h4", {}, title, element("small", {}, remark));
  }

  function partSliders(kind, { fields, shares, total }) {
    const title = kind[0].toUpperCase() + kind.slice(1);
    const rows = fields.map((_, k) => {
      const share = shares ? `${(100 * shares[k]).toFixed(shares[k] < 0.01 ? 1 : 0)}%` : "";
      return slider(`${title} ${k + 1}`, [k + 1, element("small", {}, share)], [-LIMIT, LIMIT],
        () => weights[kind][k], (value) => (weights[kind][k] = value));
    });
    const more = rows.splice(OPEN_SLIDERS[kind]);
    if (more.length) {
      rows.push(element("details", {}, element("summary", {}, `${more.length} more`), ...more));
    }
    const count = fields.length < total ? `first ${fields.length} of ${total}, ` : "";
    return fields.length ? [heading(title, `${count}in standard deviations`), ...rows] : [];
  }

  function clear() {
    age = null;
    weights = Object.fromEntries(Object.entries(parts).map(([kind, { fields }]) =>
      [kind, fields.map(() => 0)]));
    changed();
  }

  function choose(index) {
    const { name, ...own } = scene.models[index], { expression } = scene.models[0];
    parts = expression ? { ...own, expression } : own;
    sliders = [];
    const rows = Object.keys(OPEN_SLIDERS).filter((kind) => parts[kind])
      .flatMap((kind) => partSliders(kind, parts[kind]));
    if (scene.ages && index === 0) { // a group's mean has that group's age in it already
      const { years } = scene.ages;
      rows.unshift(heading("Age", "at true size"),
        slider("Age", ["years"], [years[0], years.at(-1)], () => age, (value) => (age = value)));
    }
    $(".sliders").replaceChildren(...rows);
    $("#painted").parentNode.hidden = !parts.colour;
    clear();
  }

  $("#random").addEventListener("click", () => {
    age = null; // a random shape has an age of its own
    for (const kind of ["shape", "colour"]) {
      if (parts[kind]) weights[kind] = randomWeights(parts[kind]);
    }
    changed();
  });
  $("#reset").addEventListener("click", () => {
    controls.reset();
    clear();
  });
  $("#download").addEventListener("click", () => {
    deform();
    const inModelFrame = new surface.constructor(geometry);
    const content = new THREE.PLYExporter().parse(inModelFrame, null,
      { binary: true, littleEndian: true, excludeAttributes: ["normal"] });
    const href = URL.createObjectURL(new Blob([content]));
    element("a", { href, download: "instance.ply" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
  $("#painted").addEventListener("input", changed);
  $("#group").append(...scene.models.map(({ name }, k) => new Option(k ? name : "Everyone")));
  const leftOut = scene.n_groups - (scene.models.length - 1);
  if (leftOut) $("#group").append(element("option", { disabled: true }, `${leftOut} left out`));
  $("#group").parentNode.hidden = !scene.n_groups;
  $("#group").addEventListener("input", ({ target }) => choose(target.selectedIndex));
  choose(0);
})();

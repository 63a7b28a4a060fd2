// The document. Names are untrusted: they reach it only as text nodes, and a canvas only through
// fillText.

/** @param {string} id */
export function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function canvasById(id) {
	return /** @type {HTMLCanvasElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className = '', ...children) {
	const made = document.createElement(tag);
	if (className)
		made.className = className;
	made.append(...children);
	return made;
}

/** @param {string} id @param {{pressed?: boolean, enabled?: boolean}} state */
export function setButton(id, { pressed, enabled = true }) {
	byId(id).toggleAttribute('disabled', !enabled);
	if (pressed !== undefined)
		byId(id).setAttribute('aria-pressed', String(pressed));
}

/**
 * Gives an empty context that draws in CSS pixels, with the canvas's font and colour.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function clearCanvas(canvas, width, height) {
	const [across, down] = [width, height].map(length => Math.round(length * devicePixelRatio));
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
	const { color, fontSize, fontFamily } = getComputedStyle(canvas);

	if (canvas.width !== across || canvas.height !== down)
		Object.assign(canvas, { width: across, height: down });
	Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
	context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
	context.clearRect(0, 0, width, height);
	context.font = `${fontSize} ${fontFamily}`;
	context.fillStyle = context.strokeStyle = color;
	return context;
}

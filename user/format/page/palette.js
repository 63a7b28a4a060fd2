// The colours of the pictures, on a light and on a dark page.
import { KIND } from './data.js';

// Hue, saturation, and lightness on a light and on a dark page.
export const KIND_COLOURS = {
	[KIND.USER]: [30, 92, 68, 38],
	[KIND.INLINED]: [150, 45, 72, 28],
	[KIND.KERNEL]: [215, 80, 76, 38],
	[KIND.GAP]: [310, 45, 78, 36],
	[KIND.PROCESS]: [220, 10, 84, 28],
};
export const KIND_NAMES = ['user', 'inlined', 'kernel', 'truncated or lost', 'process'];
export const UNCHANGED_COLOUR = [220, 8, 88, 24];
export const MATCH_COLOUR = [275, 90, 76, 48];

class Palette {
	constructor() {
		this.dark = false;
		// A canvas is quicker with strings that it has seen.
		/** @type {Map<number, string>} */
		this.made = new Map();
	}

	/** @param {number[]} colour */
	colour([hue, saturation, light, dark], variation = 0) {
		// Dark yellow is mud, so a dark page gets the redder half of the range.
		const spread = variation % 29 - (variation && 14);
		const tint = hue + (this.dark ? spread / 2 - 6 : spread);
		const shade = (this.dark ? dark : light) + variation % 7 - (variation && 3);
		const key = ((tint * 2 + 360) * 101 + saturation) * 202 + shade * 2 + Number(this.dark);
		const text = this.made.get(key) ||
			`hsl(${tint}, ${saturation * (this.dark ? 0.75 : 1)}%, ${shade}%)`;

		this.made.set(key, text);
		return text;
	}

	/** @param {number} strength from -1 to 1 */
	change(strength) {
		const depth = Math.round(24 * Math.sqrt(Math.abs(strength)));
		return this.colour([strength > 0 ? 5 : 212, 85, 88 - depth, 22 + depth]);
	}

	/** @param {number} strength from 0 to 1 */
	heat(strength, isMatch = false) {
		const depth = Math.round(48 * strength);
		return this.colour([isMatch ? 275 : 38 - (depth >> 1), 92, 90 - depth, 14 + depth]);
	}
}

export const palette = new Palette();

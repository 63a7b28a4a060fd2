// The code in which html_numbers.c writes numbers: five bits to a character, the lowest first.

const FIRST_DIGIT = 63;
const MORE_DIGITS = 32;

export class NumberReader {
	/** @param {string} text */
	constructor(text) {
		this.bytes = new TextEncoder().encode(text);
		this.at = 0;
	}

	next() {
		let number = 0;
		for (let scale = 1; ; scale *= MORE_DIGITS) {
			const digit = this.bytes[this.at++] - FIRST_DIGIT;
			if (!(digit >= MORE_DIGITS))
				return number + digit * scale;
			number += (digit - MORE_DIGITS) * scale;
		}
	}

	/**
	 * Nearly all of a large page is read here, in whole numbers of 32 bits.
	 * @param {Uint32Array} array @param {number} begin @param {number} end
	 */
	fill(array, begin, end) {
		const { bytes } = this;
		let { at } = this;

		for (let index = begin; index < end; index++) {
			let number = 0;
			for (let shift = 0, digit = MORE_DIGITS; digit >= MORE_DIGITS; shift += 5) {
				digit = bytes[at++] - FIRST_DIGIT;
				number |= (digit & MORE_DIGITS - 1) << shift;
			}
			array[index] = number;
		}
		this.at = at;
	}
}

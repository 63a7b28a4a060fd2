// The menus that narrow the page to a container, a process, a thread, or a kind of sample.
import { AFTER, BEFORE, profile } from './data.js';
import { byId, element } from './dom.js';

/**
 * @typedef {import('./address.js').State} State
 * @typedef {import('./data.js').Labels} Labels
 * @typedef {{key: string, all: string, values: string[], select: HTMLSelectElement}} Menu
 */

const NO_VALUE = '[none]';
const MENU_ENTRIES = 500;

/** @param {Labels} labels @param {string} name @param {string} id */
function withId(labels, name, id) {
	return labels.has(id) ? `${labels.get(id)} ${labels.get(name) || ''}`.trim() : undefined;
}

/**
 * `refines` is a filter whose menu makes this one needless if it has as many entries.
 * @type {{key: string, all: string, of: (labels: Labels) => string | undefined,
 *	refines?: string}[]}
 */
export const FILTERS = [
	{ key: 'container', all: 'All containers',
		of: labels => labels.get('container') || labels.get('container_id') },
	{ key: 'process', all: 'All processes', of: labels => labels.get('comm') },
	{ key: 'pid', all: 'All pids',
		of: labels => withId(labels, 'comm', 'pid'), refines: 'process' },
	{ key: 'thread', all: 'All threads', of: labels => labels.get('thread') },
	{ key: 'tid', all: 'All tids',
		of: labels => withId(labels, 'thread', 'tid'), refines: 'thread' },
	{ key: 'state', all: 'All states', of: labels => labels.get('state') },
	{ key: 'idle', all: 'Busy and idle', of: labels => labels.has('idle') ? 'idle' : 'busy' },
	{ key: 'wait', all: 'All causes', of: labels => labels.get('wait') },
	{ key: 'memory', all: 'All memory', of: labels => labels.get('memory') },
];
const LANE_FILTERS = ['process', 'pid', 'tid', 'thread'];

/**
 * For each label set, the value of its stacks that are not hidden.
 * @param {Float64Array[]} values for each side
 */
function weighLabelSets(values) {
	const { count, start, labels } = profile.stacks;
	const weights = new Float64Array(profile.labelSets.length);

	for (let stack = 0; stack < count; stack++) {
		if (start[stack] === start[stack + 1])
			continue;
		weights[labels[stack]] += Math.abs(values[AFTER][stack]) + Math.abs(values[BEFORE][stack]);
	}
	return weights;
}

/**
 * The menu's values with their weights, the heaviest first.
 * @param {Menu} menu @param {Float64Array} weights @param {boolean[] | null} passes
 */
function rankValues(menu, weights, passes) {
	/** @type {Map<string, number>} */
	const sums = new Map();

	menu.values.forEach((value, set) => {
		if (weights[set] && (!passes || passes[set]))
			sums.set(value, (sums.get(value) || 0) + weights[set]);
	});
	return [...sums].sort((a, b) => b[1] - a[1]);
}

export class FilterMenus {
	/** @param {(key: string, value: string) => void} onChange The value is '' for all. */
	constructor(onChange) {
		/** @type {Record<string, number>} */
		const sizes = { '': 1 };

		this.onChange = onChange;
		/** @type {Menu[]} */
		this.menus = [];
		for (const { key, all, of, refines = '' } of FILTERS) {
			const values = profile.labelSets.map(set => of(set) || NO_VALUE);
			const select = element('select');

			sizes[key] = new Set(values).size;
			// An id is on only one side of a comparison of two profiles.
			select.hidden = sizes[key] <= sizes[refines] ||
				Boolean(refines && profile.sides[BEFORE]);
			select.id = `filter-${key}`;
			select.setAttribute('aria-label', key);
			select.addEventListener('change', () => onChange(key, select.value));
			byId('filters').append(select);
			this.menus.push({ key, all, values, select });
		}
	}

	/**
	 * What is chosen, in words.
	 * @param {State} state
	 */
	chosen(state) {
		return this.menus.filter(({ key }) => state[key]).map(({ key }) => `${key} ${state[key]}`);
	}

	/**
	 * A flag for each label set, or null if nothing is chosen.
	 * @param {State} state @param {Menu} [ignored]
	 */
	passes(state, ignored) {
		const active = this.menus.filter(menu => state[menu.key] && menu !== ignored);
		return active.length ? profile.labelSets.map(
			(_, set) => active.every(menu => menu.values[set] === state[menu.key])) : null;
	}

	/**
	 * The busiest processes of those that are chosen or, if that is one, its busiest threads.
	 * @param {State} state @param {number} most
	 */
	busiest(state, most) {
		const weights = weighLabelSets(profile.stacks.values);
		const menus = LANE_FILTERS.flatMap(key => this.menus.filter(each => each.key === key));

		for (const menu of menus) {
			const names = rankValues(menu, weights, this.passes(state)).map(([name]) => name);
			if (names.length > 1)
				return { key: menu.key, names: names.slice(0, most), nameOfSet: menu.values };
		}
		return { key: '', names: [], nameOfSet: profile.labelSets.map(() => '') };
	}

	/**
	 * Each menu offers what the others leave.
	 * @param {State} state @param {Float64Array[]} values of each side's stacks
	 */
	show(state, values) {
		const weights = weighLabelSets(values);

		for (const menu of this.menus.filter(({ key, select }) => !select.hidden || state[key])) {
			const chosen = state[menu.key];
			const ranked = rankValues(menu, weights, this.passes(state, menu));
			const whole = ranked.reduce((sum, [, weight]) => sum + weight, 0) || 1;

			if (chosen && !ranked.some(([value]) => value === chosen))
				ranked.push([chosen, 0]);
			const options = ranked
				.filter(([value], index) => index < MENU_ENTRIES || value === chosen)
				.map(([value, sum]) =>
					new Option(`${value} (${(100 * sum / whole).toFixed(1)}%)`, value));
			menu.select.replaceChildren(new Option(menu.all, ''), ...options);
			menu.select.value = chosen;
			menu.select.hidden = false;
			menu.select.classList.toggle('active', Boolean(chosen));
		}
	}
}

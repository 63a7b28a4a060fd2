// The menus that narrow the graph to a container, a process or a thread.
/* global byId, element, profile */
/* exported FILTERS, FilterMenus */

const NO_VALUE = '[none]';
const MENU_ENTRIES = 500;

function withId(labels, name, id) {
	return labels.has(id) ? `${labels.get(id)} ${labels.get(name) || ''}`.trim() : undefined;
}

// `refines` is a filter whose menu makes this one needless if it has as many entries.
const FILTERS = [
	{ key: 'container', all: 'All containers',
		of: labels => labels.get('container') || labels.get('container_id') },
	{ key: 'process', all: 'All processes', of: labels => labels.get('comm') },
	{ key: 'pid', all: 'All pids',
		of: labels => withId(labels, 'comm', 'pid'), refines: 'process' },
	{ key: 'thread', all: 'All threads', of: labels => labels.get('thread') },
	{ key: 'tid', all: 'All tids',
		of: labels => withId(labels, 'thread', 'tid'), refines: 'thread' },
];

class FilterMenus {
	// `onChange` gets a filter's key and its value, which is '' for all.
	constructor(onChange) {
		const { count, labels, value } = profile.stacks;
		const sizes = {};

		this.weights = new Float64Array(profile.labelSets.length);
		for (let stack = 0; stack < count; stack++)
			this.weights[labels[stack]] += Math.abs(value[stack]);
		this.menus = [];
		for (const filter of FILTERS) {
			const values = profile.labelSets.map(set => filter.of(set) || NO_VALUE);
			sizes[filter.key] = new Set(values).size;
			// An id is on only one side of a comparison.
			if (sizes[filter.key] <= (sizes[filter.refines] || 1) ||
				filter.refines && profile.compares)
				continue;
			const select = element('select');
			select.id = `filter-${filter.key}`;
			select.setAttribute('aria-label', filter.key);
			select.addEventListener('change', () => onChange(filter.key, select.value));
			byId('filters').append(select);
			this.menus.push({ ...filter, values, select });
		}
	}

	// A flag for each label set, or null if nothing is chosen.
	passes(state, ignored) {
		const active = this.menus.filter(menu => state[menu.key] && menu !== ignored);
		return active.length ? profile.labelSets.map(
			(_, set) => active.every(menu => menu.values[set] === state[menu.key])) : null;
	}

	// Each menu offers what the others leave, the heaviest first.
	show(state) {
		for (const menu of this.menus) {
			const passes = this.passes(state, menu);
			const chosen = state[menu.key];
			const sums = new Map(chosen ? [[chosen, 0]] : []);
			let whole = 0;

			menu.values.forEach((value, set) => {
				if (passes && !passes[set])
					return;
				sums.set(value, (sums.get(value) || 0) + this.weights[set]);
				whole += this.weights[set];
			});
			const options = [...sums].sort((a, b) => b[1] - a[1])
				.filter(([value], index) => index < MENU_ENTRIES || value === chosen)
				.map(([value, sum]) =>
					new Option(`${value} (${(100 * sum / (whole || 1)).toFixed(1)}%)`, value));
			menu.select.replaceChildren(new Option(menu.all, ''), ...options);
			menu.select.value = chosen;
			menu.select.classList.toggle('active', Boolean(chosen));
		}
	}
}

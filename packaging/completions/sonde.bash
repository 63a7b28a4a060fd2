# shellcheck shell=bash
# Completion of sonde in bash. Commands and options are read from its --help.

# usage: _sonde_offer COMPGEN-OPTION...
_sonde_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_sonde_paths() {
	compopt -o filenames 2>/dev/null
	_sonde_offer "$@"
}

_sonde() {
	local sonde=${COMP_WORDS[0]/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]} at

	if ((COMP_CWORD == 1)); then
		_sonde_offer -W "$("$sonde" --help | sed -n 's/^  \([a-z0-9]\+\)  .*/\1/p') --help --version"
		return
	fi
	for ((at = 2; at < COMP_CWORD; at++)); do
		[[ ${COMP_WORDS[at]} == -- ]] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((at + 1))
		elif ((COMP_CWORD == at + 1)); then
			_sonde_offer -c
		else
			_sonde_paths -f
		fi
		return
	done

	# Each line is an option's names and its value, as in "-o, --output FILE".
	local options previous=${COMP_WORDS[COMP_CWORD - 1]} line value=
	options=$("$sonde" "${COMP_WORDS[1]}" --help 2>/dev/null |
		sed -n 's/^ \{2,6\}\(-[^ ]*\( [^ ]\+\)*\).*/\1/p')
	while read -r line; do
		[[ $previous == -* && " ${line//,/} " == *" $previous "* ]] && value=${line##* }
	done <<<"$options"

	case $value in
	'' | -*)
		if [[ $word == -* ]]; then
			_sonde_offer -W "$(grep -oE '(^| )--?[[:alpha:]][-[:alnum:]]*' <<<"$options") --help"
		else
			_sonde_paths -f
		fi
		;;
	*'|'*) [[ $value == [a-z]* ]] && _sonde_offer -W "${value//|/ }" ;;
	EVENT) _sonde_offer -W "$("$sonde" events 2>/dev/null | grep -o '^[a-z][^ A-Z]*\( \|$\)')" ;;
	USER) _sonde_offer -u ;;
	MODE) _sonde_offer -W "auto copy fp" ;;
	FORMAT) _sonde_offer -W "pprof folded html svg txt markdown json perf-script otlp" ;;
	PID*) _sonde_offer -W "$(cd /proc && echo [0-9]*)" ;;
	DIR | PATH) _sonde_paths -d ;;
	FILE | BINARY) _sonde_paths -f ;;
	esac
}

complete -F _sonde sonde

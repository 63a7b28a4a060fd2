#compdef sonde
# Completion of sonde in zsh. Commands and options are read from its --help.

local sonde=${~words[1]} line name action
local -a subcommands specs names match mbegin mend

if (( CURRENT == 2 )); then
	for line in ${(f)"$($sonde --help)"}; do
		[[ $line =~ '^  ([a-z0-9]+)  +(.*)' ]] && subcommands+=("$match[1]:$match[2]")
	done
	subcommands+=('--help:list the commands' '--version:print the version')
	_describe command subcommands
	return
fi

local dashes=${words[(i)--]}
if (( dashes < CURRENT )); then
	shift $dashes words
	(( CURRENT -= dashes ))
	_normal
	return
fi

# A line is an option's names, its value if it takes one, and what it does.
for line in ${(f)"$($sonde $words[2] --help 2>/dev/null)"}; do
	[[ $line =~ '^ {2,6}(-[-[:alnum:]]+(, -[-[:alnum:]]+)?)( ([^ ]+))?( +(.*))?$' ]] || continue
	names=(${(s:, :)match[1]})
	case $match[4] in
	'') action= ;;
	[a-z]*'|'*) action=":value:(${match[4]//|/ })" ;;
	EVENT) action=':event:(cpu wall off-cpu memory alloc syscalls faults major-faults)' ;;
	USER) action=':user:_users' ;;
	MODE) action=':mode:(auto copy fp)' ;;
	FORMAT) action=':format:(pprof folded html svg txt markdown json perf-script otlp)' ;;
	PID*) action=':process:_pids' ;;
	DIR | PATH) action=':folder:_directories' ;;
	FILE | BINARY) action=':file:_files' ;;
	*) action=":${match[4]}: " ;;
	esac
	for name in $names; do
		specs+=("*${name}[${match[6]//[\[\]]/}]$action")
	done
done

shift words
(( CURRENT-- ))
_arguments $specs '--help[list the options]' '*:file:_files'

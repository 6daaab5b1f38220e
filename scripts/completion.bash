# bash-completion loads this when Tab first follows `convoy`. The program writes the rest.
# shellcheck shell=bash disable=SC1090
source <("${1:-convoy}" --completion)

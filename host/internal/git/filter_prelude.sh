# Sourced before a filter's command. It enters PROVEN_FILTER_DIR, a checkout of PROVEN_FILTER_COMMIT that is
# created on first use, so that the filter finds no script or settings of the change. PROVEN_FILTER_OVERRIDES
# holds the quoted git options that disable every filter.
cd "${PROVEN_FILTER_DIR%/*}" || exit
export GIT_INDEX_FILE="$PROVEN_FILTER_DIR.index"
if ! test -d "$PROVEN_FILTER_DIR"; then
	export GIT_WORK_TREE="$PROVEN_FILTER_DIR.partial"
	mkdir -p "$GIT_WORK_TREE" || exit
	if test -n "$PROVEN_FILTER_COMMIT"; then
		eval "git $PROVEN_FILTER_OVERRIDES"' -c core.sparseCheckout=false read-tree --reset -u --no-recurse-submodules "$PROVEN_FILTER_COMMIT"' </dev/null >&2 || exit
	fi
	mv "$GIT_WORK_TREE" "$PROVEN_FILTER_DIR" || exit
fi
export GIT_WORK_TREE="$PROVEN_FILTER_DIR"
cd "$PROVEN_FILTER_DIR" || exit

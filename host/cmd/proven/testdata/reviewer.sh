#!/bin/sh
# A scripted command reviewer. It keeps each prompt as $WORK/asked/AGENT.N, and
# answers with $WORK/say/AGENT.N, else $WORK/say/AGENT, else nothing of note.
echo "$PROVEN_REVIEWER $PROVEN_AGENT" >>"$WORK/asked/calls"
if [ -e "$WORK/say/$PROVEN_REVIEWER.down" ] || [ -e "$WORK/say/$PROVEN_AGENT.down" ]; then
  echo "out of service" >&2
  exit 1
fi
n=1
until mkdir "$WORK/asked/.$PROVEN_AGENT.$n" 2>/dev/null; do n=$((n + 1)); done
cat >"$WORK/asked/$PROVEN_AGENT.$n"
for answer in "$WORK/say/$PROVEN_AGENT.$n" "$WORK/say/$PROVEN_AGENT"; do
  [ -e "$answer" ] && exec cat "$answer"
done
echo '{"claims": [], "notes": "", "path": "", "refuted": false, "edits": []}'

#!/bin/sh
# Stands in for Python and the burn's script. Load in burntest.go describes the files beside it.
folder=$(dirname "$0")
gpu=${CUDA_VISIBLE_DEVICES:-probe}

answer() { echo "gpupulse-burn {$1}"; }

# hang waits in a child, as a wrapper around Python would.
hang() {
  sleep 600 &
  echo $! >>"$folder/pids"
  wait
}

# hook runs what the test has set for this step.
hook() {
  echo "$1" >>"$folder/$gpu.steps"
  if [ -f "$folder/$gpu.$1" ]; then . "$folder/$gpu.$1"; fi
}

echo $$ >>"$folder/pids"
echo "A banner that is no answer"
hook greeting
answer '"pytorch": "2.11.0"'

while read -r step argument; do
  wrong=0
  checked=0
  case $step in
    products) amount=650e12 checked=600 ;;
    copies) amount=3e12 ;;
    uploads) amount=50e9 ;;
    pattern) amount=72e9 checked=536 ;;
    prepare) amount=0 checked=3 argument=0 ;;
  esac
  hook "$step"
  sleep "$argument"
  answer "\"amount\": $amount, \"seconds\": 1, \"checked\": $checked, \"wrong\": $wrong"
done

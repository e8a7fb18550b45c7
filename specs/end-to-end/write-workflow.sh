#!/bin/sh
# Writes the whole workflow into a new folder. Further arguments, such as --set, go to each `yarnml oozie`.
set -eu
here=$(dirname "$0") folder=${1:?Give the folder to write}
shift
mkdir "$folder"
cp "$here/workflow.xml" "$here/prepare.py" "$folder"
# This date only serves to check the specs: each run gives its own.
yarnml oozie "$here/train.yaml" -p date=20260101 -o "$folder/train" "$@" >/dev/null
yarnml oozie "$here/score.yaml" -p date=20260101 -o "$folder/score" "$@" >/dev/null
yarnml oozie "$here/../serve/spec.yaml" --until serving -o "$folder/serve" "$@" >/dev/null
echo "Wrote $folder"

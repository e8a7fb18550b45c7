#!/bin/sh
# Builds a conda environment that has Horovod with gloo: `sh build.sh PREFIX`. Needs micromamba, cmake 3 and g++.
# conda-forge's own Horovod has MPI alone, and PyPI's is source that takes minutes to compile.
set -eu
prefix=$1
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
  python=3.11 'pytorch=2.1.*=cpu_generic*' 'numpy<2' 'setuptools<70' pip wheel
pip="$prefix/bin/python -m pip --quiet"
$pip download --no-deps --no-build-isolation --no-binary horovod --dest "$scratch" horovod==0.28.1
tar -xzf "$scratch"/horovod-*.tar.gz -C "$scratch" --strip-components 1

# This torch needs C++17.
sed -i 's/CMAKE_CXX_STANDARD 14/CMAKE_CXX_STANDARD 17/' "$scratch/CMakeLists.txt" "$scratch/horovod/torch/CMakeLists.txt"
# Leave out debugging symbols, and the copies of gloo that nothing links.
sed -i -e "s/REPLACE \"-O2\" \"-O3\"/REPLACE \"-O2 -g\" \"${OPTIMISATION:--O3}\"/" \
  -e 's/\(add_subdirectory(third_party.[a-z0-9_]*gloo\))/\1 EXCLUDE_FROM_ALL)/' "$scratch/CMakeLists.txt"
HOROVOD_WITH_GLOO=1 HOROVOD_WITH_PYTORCH=1 HOROVOD_WITHOUT_MPI=1 HOROVOD_WITHOUT_TENSORFLOW=1 HOROVOD_WITHOUT_MXNET=1 \
  MAKEFLAGS="-j$(nproc)" $pip install --no-build-isolation "$scratch" 'numpy<2' 'pyarrow<20' hdfs-native

# shellcheck shell=bash disable=SC2154
# Chooses and installs the build of torch that fits this machine, for tools/setup.sh.
# A build is named as in PyTorch's package index: cpu, or a version of CUDA such as cu126.

pypi_build=cu130 # the one that PyPI serves for Linux

# Prints the build that is installed in $venv, if there is one.
installed_build() {
    local folder
    for folder in "$venv"/lib/python*/site-packages/torch-"$torch_version"{,+*}.dist-info; do
        [ -d "$folder" ] || continue
        folder=${folder##*/torch-} && folder=${folder%.dist-info}
        if [[ $folder == *+* ]]; then echo "${folder#*+}"; else echo "$pypi_build"; fi
    done
}

# Whether the build $1 runs with the driver $driver on cards of each of the $capabilities.
# The drivers are those of NVIDIA's "minor version compatibility". The compute capabilities are
# those of torch 2.13 (torch.cuda.PYTORCH_RELEASES_CODE_CC); check them when the pin changes.
build_fits() {
    local oldest_driver oldest_card newest_card=999 card
    case $1 in
    cu126) oldest_driver=525 oldest_card=50 newest_card=99 ;;
    cu129) oldest_driver=525 oldest_card=75 ;;
    cu130 | cu132) oldest_driver=580 oldest_card=75 ;;
    *) return 1 ;;
    esac
    if [ "$(uname -m)" = aarch64 ]; then oldest_card=80; fi
    [ "${driver%%.*}" -ge "$oldest_driver" ] || return 1
    for card in ${capabilities//./}; do
        [ "$card" -ge "$oldest_card" ] && [ "$card" -le "$newest_card" ] || return 1
    done
}

# Prints the numbers that nvidia-smi gives for the property $1, once each. Nothing without a GPU.
ask_gpus() {
    { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null || true; } |
        grep -Ex '[0-9]+(\.[0-9]+)+' | sort -u | paste -sd ' ' - || true
}

# Prints the build to use, given that $1 is installed. $2 is true if packages are to be installed
# in any case. A build that works is never replaced, since several machines may share the folder.
choose_build() {
    local installed=$1 installing=$2 driver capabilities build cluster
    driver=$(ask_gpus driver_version)
    if [ -n "$driver" ]; then
        capabilities=$(ask_gpus compute_cap)
        for build in "$installed" "$pypi_build" cu126 cu129; do
            if build_fits "$build"; then echo "$build" && return; fi
        done
        echo "setup: no build of torch $torch_version fits this GPU (driver $driver, compute" \
            "capability ${capabilities:-unknown}), so the CPU will be used; torch needs at least" \
            "driver 525 and capability 5.0 (8.0 on Arm)" >&2
    elif $installing && [ "${installed:-cpu}" = cpu ]; then
        # A Slurm login node has no GPU, but its jobs use this environment. Their driver cannot be
        # seen from here, so the build is the one that suits the most drivers and cards.
        cluster=$(sinfo --noheader --format='%G %f' 2>/dev/null | grep -i gpu || true)
        if [ -n "$cluster" ]; then
            build=cu126
            if grep -Eiq 'b[123]00|blackwell|rtx.?pro' <<<"$cluster"; then build=cu130; fi
            echo "setup: Slurm lists GPUs, so torch's $build build is chosen; check it with" \
                "avsr doctor on a GPU node" >&2
            echo "$build" && return
        fi
    fi
    echo "${installed:-cpu}"
}

# Installs the build $1, without the libraries that it depends on.
install_build() {
    if [ "$1" = "$pypi_build" ]; then
        pip install --no-deps "torch===$torch_version" # with ==, any installed build would do
    else
        pip install --no-deps --retries 1 --timeout 20 \
            --index-url "https://download.pytorch.org/whl/$1" "torch==$torch_version+$1"
    fi
}

# NVIDIA's packages for CUDA 12 and 13 hold files of the same names, so they must not be mixed.
remove_cuda_libraries() {
    local folder
    for folder in "$venv"/lib/python*/site-packages/nvidia_*.dist-info; do
        [ -d "$folder" ] || continue
        folder=${folder##*/}
        pip_or_fail uninstall --yes "${folder%%-*}"
    done
}

# shellcheck shell=bash disable=SC2016,SC2034,SC2206
# Debian 11 has other names for two packages, lacks one, and merges /usr only when asked.

image_packages=("${image_packages[@]/%polkitd/policykit-1}")
image_packages=("${image_packages[@]/%dhcpcd/dhcpcd5}")
image_packages=(${image_packages[@]/hyperfine/})
image_options=(--setup-hook='for name in bin sbin lib lib64; do mkdir -p "$1/usr/$name" && ln -s "usr/$name" "$1"; done')

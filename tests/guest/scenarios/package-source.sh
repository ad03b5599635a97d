# shellcheck shell=bash
# guest: not-installed release
# Plain cmake and cmake --install, from a clone and from the tarball. Both checkouts were deleted afterwards.

for origin in clone tarball; do
    step "From the $origin, in /usr/local"
    installed=$(package_file "from-$origin.tar")
    tar -C / --keep-directory-symlink --no-overwrite-dir -xf "$installed"
    /usr/local/libexec/rdma-stack/take-over
    expect not is_active rdma-stack.service

    hostname localhost
    plug_adapter
    eventually is_active rdma-stack.service
    hostname "from-$origin"
    eventually described ibp0s6 "from-$origin ibp0s6"
    expect is_loaded ib_ipoib
    expect_only_our_watcher
    expect_exit 0 rdma-stack-restart --help

    path_off watcher
    hostname localhost
    take_lease leased
    expect described ibp0s6 'leased ibp0s6'
    path_on watcher

    unplug_adapter
    tar -tf "$installed" | sed -n '/[^/]$/s/^\.//p' | xargs rm
    rm -r /run/rdma-stack
    ip address flush dev lan0
done
systemctl daemon-reload
udevadm control --reload

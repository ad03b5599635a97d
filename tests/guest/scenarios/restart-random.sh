# shellcheck shell=bash
# guest: soak timeout=900
# A restart under a random network is refused, ends equal, or names every difference.

hostname node07
path_off rdma-core
plug_layered_adapters 6 7
restart_under_random_networks 4 30

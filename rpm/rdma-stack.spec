# On RHEL, the tests need Catch2 from EPEL. Build "--without check" where that is not at hand.
# RHEL 8's Python is too old for them, and its GCC for C++20. It gets inih from EPEL.
%if 0%{?rhel} == 8
%bcond_with check
%{!?toolset:%global toolset gcc-toolset-11}
%undefine __cmake_in_source_build
%else
%bcond_without check
%endif

Name:           rdma-stack
# ./dev package writes the number here for the source rpm and the tarball.
Version:        %(cat VERSION)
Release:        1%{?dist}
Summary:        Name RDMA adapters and keep their kernel stack loaded
# The GPL-2.0-only kernel module in tests/ is not built or shipped.
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  cmake >= 3.20
%if 0%{?toolset:1}
BuildRequires:  %{toolset}-annobin-plugin-gcc
BuildRequires:  %{toolset}-gcc-c++
%else
BuildRequires:  gcc-c++ >= 11
%endif
BuildRequires:  make
BuildRequires:  pkgconfig(inih)
BuildRequires:  pkgconfig(jansson)
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libkmod)
BuildRequires:  pkgconfig(libmnl)
BuildRequires:  pkgconfig(libsystemd) >= 239
BuildRequires:  pkgconfig(libudev)
BuildRequires:  systemd-rpm-macros
%if %{with check}
BuildRequires:  cmake(Catch2)
BuildRequires:  python3-pytest
%endif

# This library is opened on first use, so rpm cannot see the need.
Recommends:     libibverbs%{?_isa}
Suggests:       infiniband-diags
Requires(post): coreutils findutils grep sed
%{?systemd_ordering}

%description
rdma-stack sets the node description of every InfiniBand, RoCE and iWARP
adapter to the name of its host and device as soon as the host has a name,
and loads the kernel modules that the hardware calls for. It needs no
configuration, and works with NetworkManager, dhclient, dhcpcd and
systemd-networkd.

It also restarts the stack without stranding the node, shows the state of
each port, and says what is wrong with it.

It installs beside rdma-core, and takes over the job of its rdma-ndd daemon.

%prep
%autosetup

%build
%{?toolset:. /opt/rh/%{toolset}/enable}
# Optimised for size: the helper starts at every event of every node, and may be packed into an initramfs.
%cmake \
    -DCMAKE_BUILD_TYPE=MinSizeRel \
    -DCMAKE_INTERPROCEDURAL_OPTIMIZATION:BOOL=ON \
    -DBUILD_TESTING:BOOL=%{?with_check:ON}%{!?with_check:OFF} \
    -DCMAKE_INSTALL_SBINDIR:PATH=%{_sbindir} \
    -DCMAKE_INSTALL_LIBEXECDIR:PATH=%{_libexecdir} \
    -DRDMA_STACK_LAYOUT=redhat \
    -DRDMA_STACK_UNIT_DIR=%{_unitdir} \
    -DRDMA_STACK_RULES_DIR=%{_udevrulesdir}
%cmake_build

%install
%cmake_install

%check
%if %{with check}
# The tests labelled "extra" need a fabric simulator and other tools.
%ctest --label-exclude extra
%endif

%post
%systemd_post rdma-stack.service
if [ $1 -eq 1 ]; then
    %{_libexecdir}/%{name}/copy-ndd-format || :
fi
%{_libexecdir}/%{name}/take-over || :

%preun
%systemd_preun rdma-stack.service rdma-stack-settings.path rdma-stack-settings.service
%systemd_preun rdma-stack-sample.timer
# Disabled but not stopped: that would stop the jobs and mounts that require them.
if [ $1 -eq 0 ]; then
    systemctl --no-reload disable rdma-stack-wait.service rdma-stack-wait@.service >/dev/null 2>&1 || :
fi

%postun
%systemd_postun_with_restart rdma-stack.service
# Our drop-in is gone, so a restart of its unit starts rdma-core's daemon.
if [ $1 -eq 0 ] && [ -d /run/systemd/system ] && [ /proc/1/root -ef / ]; then
    rm -rf /run/rdma-stack
    systemctl daemon-reload || :
    systemctl try-restart rdma-ndd.service >/dev/null 2>&1 || :
fi

%files
%license LICENSE
%doc CHANGELOG.md README.md docs
%{_bindir}/rdma-stack
%{_sbindir}/rdma-stack-restart
%{_libexecdir}/%{name}/
%{_mandir}/man5/rdma-stack.conf.5*
%{_mandir}/man8/rdma-stack*.8*
%{_unitdir}/rdma-stack*
%{_unitdir}/rdma-ndd.service.d/
%{_udevrulesdir}/90-rdma-stack.rules
%dir %{_sysconfdir}/rdma
%dir %{_sysconfdir}/rdma/rdma-stack.conf.d
%dir %{_sysconfdir}/rdma/rdma-stack.hooks.d
%config(noreplace) %{_sysconfdir}/rdma/rdma-stack.conf
# The owners of these directories are optional, so we own them too.
%dir %{_sysconfdir}/sos
%dir %{_sysconfdir}/sos/extras.d
%config(noreplace) %{_sysconfdir}/sos/extras.d/rdma-stack
%dir %{_sysconfdir}/dhcp/dhclient.d
%{_sysconfdir}/dhcp/dhclient.d/rdmastack.sh
%dir %{_libexecdir}/dhcpcd-hooks
%{_libexecdir}/dhcpcd-hooks/70-rdma-stack
%dir %{_prefix}/lib/NetworkManager
%dir %{_prefix}/lib/NetworkManager/dispatcher.d
%{_prefix}/lib/NetworkManager/dispatcher.d/50-rdma-stack
%dir %{_prefix}/lib/dracut
%dir %{_prefix}/lib/dracut/modules.d
%{_prefix}/lib/dracut/modules.d/50rdma-stack/
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/rdma-stack*

%changelog

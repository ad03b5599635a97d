# Puts each file where its caller looks. Nothing reads /usr/local/etc, so those paths do not follow the prefix.

if(EXISTS /etc/redhat-release)
    set(layout redhat)
else()
    set(layout debian)
endif()
set(RDMA_STACK_LAYOUT ${layout} CACHE STRING "Where the DHCP clients look for hooks: debian or redhat")
set(RDMA_STACK_UNIT_DIR lib/systemd/system CACHE STRING "Where systemd units go")
set(RDMA_STACK_RULES_DIR lib/udev/rules.d CACHE STRING "Where udev rules go")
set(libexec ${CMAKE_INSTALL_LIBEXECDIR}/rdma-stack)
set(rules ${RDMA_STACK_RULES_DIR}/90-rdma-stack.rules)

# install_template(SOURCE FILE|PROGRAM DESTINATION) fills in the paths @RDMA_STACK@ (the binary), @LIBEXEC@ and @RULES@.
# It does so while installing, so that `cmake --install --prefix` holds.
function(install_template source type destination)
    cmake_path(GET destination FILENAME name)
    cmake_path(GET destination PARENT_PATH directory)
    install(CODE "
        set(RDMA_STACK \"${CMAKE_INSTALL_BINDIR}/rdma-stack\")
        set(LIBEXEC \"${libexec}\")
        set(RULES \"${rules}\")
        set(directory \"${directory}\")
        file(READ \"${PROJECT_SOURCE_DIR}/${source}\" text)
        foreach(path RDMA_STACK LIBEXEC RULES directory)
            cmake_path(ABSOLUTE_PATH \${path} BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}/\")
            string(REPLACE \"@\${path}@\" \"\${\${path}}\" text \"\${text}\")
        endforeach()
        string(REGEX REPLACE \" *# shellcheck[^\\n]*\\n\" \"\" text \"\${text}\")
        file(WRITE \"${PROJECT_BINARY_DIR}/configured/${source}\" \"\${text}\")
        file(INSTALL \"${PROJECT_BINARY_DIR}/configured/${source}\" TYPE ${type}
             DESTINATION \"\${directory}\" RENAME \"${name}\")")
endfunction()

function(install_link target destination)
    cmake_path(GET destination PARENT_PATH directory)
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/configured/${directory}")
    file(CREATE_LINK "${target}" "${PROJECT_BINARY_DIR}/configured/${destination}" SYMBOLIC)
    install(FILES "${PROJECT_BINARY_DIR}/configured/${destination}" DESTINATION "${directory}")
endfunction()

# Reading commands need no root, so the helper is on every user's PATH.
install(TARGETS rdma-stack)
install(TARGETS rdma-stack-restart DESTINATION ${CMAKE_INSTALL_SBINDIR})

install(CODE "
    if(NOT EXISTS \"\$ENV{DESTDIR}/etc/rdma/rdma-stack.conf\")
        file(INSTALL \"${PROJECT_SOURCE_DIR}/data/rdma-stack.conf\" DESTINATION /etc/rdma)
    endif()")
install(DIRECTORY DESTINATION /etc/rdma/rdma-stack.conf.d)
install(DIRECTORY DESTINATION /etc/rdma/rdma-stack.hooks.d)

install_template(rules/90-rdma-stack.rules.in FILE ${rules})
file(GLOB units CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/units" "${PROJECT_SOURCE_DIR}/units/*.in")
foreach(unit IN LISTS units)
    cmake_path(REMOVE_EXTENSION unit LAST_ONLY OUTPUT_VARIABLE name)
    install_template(units/${unit} FILE ${RDMA_STACK_UNIT_DIR}/${name})
endforeach()
install(DIRECTORY units/rdma-ndd.service.d DESTINATION ${RDMA_STACK_UNIT_DIR})

install_template(hooks/networkmanager.in PROGRAM /usr/lib/NetworkManager/dispatcher.d/50-rdma-stack)
if(RDMA_STACK_LAYOUT STREQUAL "redhat")
    install_template(hooks/dhclient-redhat.in PROGRAM /etc/dhcp/dhclient.d/rdmastack.sh)
    install_template(hooks/dhcpcd.in FILE /usr/libexec/dhcpcd-hooks/70-rdma-stack)
else()
    install_template(hooks/dhclient.in FILE /etc/dhcp/dhclient-exit-hooks.d/rdma-stack)
    install_template(hooks/dhcpcd.in FILE /usr/lib/dhcpcd/dhcpcd-hooks/70-rdma-stack)
    install(FILES units/80-rdma-stack.preset DESTINATION ${RDMA_STACK_UNIT_DIR}-preset)
    install_template(hooks/ifup.in PROGRAM /etc/network/if-up.d/rdma-stack)
    set(initramfs_tools /usr/share/initramfs-tools)
    install_template(initramfs/initramfs-tools-hook.in PROGRAM ${initramfs_tools}/hooks/rdma-stack)
    foreach(stage init-top init-bottom)
        install_template(initramfs/initramfs-tools-script.in PROGRAM ${initramfs_tools}/scripts/${stage}/rdma-stack)
    endforeach()
endif()

# sos runs without the admin's PATH, but has /usr/local/bin in its own.
install(FILES data/sos-extras DESTINATION /etc/sos/extras.d RENAME rdma-stack)

install_template(hooks/take-over.in PROGRAM ${libexec}/take-over)
install_template(hooks/copy-ndd-format.in PROGRAM ${libexec}/copy-ndd-format)

install_template(initramfs/contents.in PROGRAM ${libexec}/initramfs-contents)
install_template(initramfs/boot.in PROGRAM ${libexec}/initramfs-boot)
set(dracut_module /usr/lib/dracut/modules.d/50rdma-stack)
install_template(initramfs/dracut-module.in PROGRAM ${dracut_module}/module-setup.sh)
install_template(initramfs/rdma-stack-initrd.service.in FILE ${dracut_module}/rdma-stack-initrd.service)

set(completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install_template(data/completion.bash FILE ${completions}/rdma-stack)
install_link(rdma-stack ${completions}/rdma-stack-restart)
foreach(section 5 8)
    file(GLOB pages CONFIGURE_DEPENDS docs/man/*.${section})
    install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

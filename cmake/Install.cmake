# Puts each file where its caller looks. Nothing reads /usr/local/etc, so those paths do not follow the prefix.
include(GNUInstallDirs)

if(EXISTS /etc/redhat-release)
    set(layout redhat)
else()
    set(layout debian)
endif()
set(RDMA_STACK_LAYOUT ${layout} CACHE STRING "Where the DHCP clients look for hooks: debian or redhat")
set(RDMA_STACK_UNIT_DIR lib/systemd/system CACHE STRING "Where systemd units go")
set(RDMA_STACK_RULES_DIR lib/udev/rules.d CACHE STRING "Where udev rules go")

# install_template(SOURCE FILE|PROGRAM DESTINATION) fills in @RDMA_STACK@, the path of the binary. It does so while
# installing, so that `cmake --install --prefix` holds.
function(install_template source type destination)
    cmake_path(GET destination FILENAME name)
    cmake_path(GET destination PARENT_PATH directory)
    install(CODE "
        set(RDMA_STACK \"${CMAKE_INSTALL_BINDIR}/rdma-stack\")
        set(directory \"${directory}\")
        cmake_path(ABSOLUTE_PATH RDMA_STACK BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}/\")
        cmake_path(ABSOLUTE_PATH directory BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}/\")
        file(READ \"${PROJECT_SOURCE_DIR}/${source}\" text)
        string(REPLACE [[@RDMA_STACK@]] \"\${RDMA_STACK}\" text \"\${text}\")
        string(REGEX REPLACE \"# shellcheck[^\\n]*\\n\" \"\" text \"\${text}\")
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

# Reading commands need no root, so the binary is on every user's PATH.
install(TARGETS rdma-stack)
file(RELATIVE_PATH from_sbin "${CMAKE_INSTALL_FULL_SBINDIR}" "${CMAKE_INSTALL_FULL_BINDIR}/rdma-stack")
install_link(${from_sbin} ${CMAKE_INSTALL_SBINDIR}/rdma-stack-restart)

install(CODE "
    if(NOT EXISTS \"\$ENV{DESTDIR}/etc/rdma/rdma-stack.conf\")
        file(INSTALL \"${PROJECT_SOURCE_DIR}/data/rdma-stack.conf\" DESTINATION /etc/rdma)
    endif()")
install(DIRECTORY DESTINATION /etc/rdma/rdma-stack.conf.d)

install_template(rules/90-rdma-stack.rules.in FILE ${RDMA_STACK_RULES_DIR}/90-rdma-stack.rules)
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
endif()

install_template(hooks/take-over.in PROGRAM ${CMAKE_INSTALL_LIBEXECDIR}/rdma-stack/take-over)
install_template(hooks/copy-ndd-format.in PROGRAM ${CMAKE_INSTALL_LIBEXECDIR}/rdma-stack/copy-ndd-format)

set(completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install_template(data/completion.bash FILE ${completions}/rdma-stack)
install_link(rdma-stack ${completions}/rdma-stack-restart)
foreach(section 5 8)
    file(GLOB pages CONFIGURE_DEPENDS docs/man/*.${section})
    install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

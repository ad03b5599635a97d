#include "base/memory.h"

#include <link.h>
#include <span>
#include <sys/mman.h>

namespace rdma_stack {

void release_start_up_pages() {
    const auto release = [](dl_phdr_info* object, std::size_t, void*) {
        // A read-only segment holds nothing but what its file does. The call fails for one that starts in mid-page.
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum))
            if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0)
                // NOLINTNEXTLINE(performance-no-int-to-ptr)
                madvise(reinterpret_cast<void*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz, MADV_DONTNEED);
        return 0;
    };
    dl_iterate_phdr(release, nullptr);
}

} // namespace rdma_stack

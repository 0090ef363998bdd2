#pragma once

namespace roundel::server {

// Unmaps the pages of code and constants that the process has touched so far. Loading and starting
// touch most of those in every library, and serving touches few of them again. They stay in the
// kernel's cache, from which those that are needed return. A debugger's breakpoints go with them.
void ReleaseStartupPages();

}  // namespace roundel::server

// The commands that docs/import-export.md describes.
#pragma once

#include "cli/command.h"

namespace roundel::cli::transfer {

void DeclareImportCommand(Command& root);
void DeclareExportCommand(Command& root);
void DeclareCopyCommand(Command& root);

}  // namespace roundel::cli::transfer

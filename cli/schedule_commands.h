#pragma once

#include "cli/command.h"
#include "client/client.h"

namespace roundel::cli {

// Adds `schedule` to the command `backup`.
void DeclareScheduleCommands(Command& backup);

// For `roundel status`: the schedules that have a failure, if the client may see them and the
// catalog can say.
void PrintFailingSchedules(client::Client& client);

}  // namespace roundel::cli

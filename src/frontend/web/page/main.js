// Starts each view, and then connects to hpd.

import { startActionpoints } from "./actionpoints.js";
import { startArrays } from "./arrays.js";
import { startConsole } from "./console.js";
import { startControl } from "./control.js";
import { startHover } from "./hover.js";
import { followJob } from "./job.js";
import { startLayout } from "./layout.js";
import { startOutput } from "./output.js";
import { startRanks } from "./ranks.js";
import { startSource } from "./source.js";
import { startStacks } from "./stacks.js";
import { startStatus } from "./status.js";
import { startVariables } from "./variables.js";
import { startWhy } from "./why.js";

// The layout comes first, since a view draws itself only once its panel is shown.
startLayout();
startStatus();
startControl();
startRanks();
startStacks();
startSource();
startHover();
startVariables();
startActionpoints();
startOutput();
startConsole();
startArrays();
startWhy();
followJob();

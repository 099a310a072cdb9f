#pragma once

constexpr float step = STEP;

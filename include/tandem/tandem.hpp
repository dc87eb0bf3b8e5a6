// Tasks, memory, loops and events. Algorithms, spawning, pipelines, actors and topics have headers of their own.
#pragma once

#include <tandem/await.hpp>
#include <tandem/buffer.hpp>
#include <tandem/earlier.hpp>
#include <tandem/error.hpp>
#include <tandem/event.hpp>
#include <tandem/graph.hpp>
#include <tandem/group.hpp>
#include <tandem/interruptible.hpp>
#include <tandem/native.hpp>
#include <tandem/options.hpp>
#include <tandem/ordered.hpp>
#include <tandem/policy.hpp>
#include <tandem/profile.hpp>
#include <tandem/runtime.hpp>
#include <tandem/soa.hpp>
#include <tandem/task.hpp>
#include <tandem/team.hpp>
#include <tandem/tiled.hpp>
#include <tandem/view.hpp>
#include <tandem/view2d.hpp>
#include <tandem/warp.hpp>

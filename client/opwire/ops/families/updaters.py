"""Steps of optimizers. Each gives what to subtract from the parameters, then its new states."""

from opwire.composites import updaters
from opwire.ops.api import declare

_KEEPS_ITS_STEP = (
    "A learning rate of 0 gives no update and NaN propagates, where ND4J steps by epsilon instead."
)

declare(
    "ApplySgd",
    updaters.apply_sgd,
    aliases="ApplyGradientDescent",
    tensorflow="ApplyGradientDescent",
)
declare(
    "ApplyGradientDescent",
    updaters.apply_sgd.renamed("applygradientdescent", "Another name for ApplySgd."),
)
declare("RmsPropUpdater", updaters.rms_prop_updater, also_named={"decay": "rms_decay"})
declare("AdamUpdater", updaters.adam_updater, differs=_KEEPS_ITS_STEP)
declare("AdaBeliefUpdater", updaters.adabelief_updater, differs=_KEEPS_ITS_STEP)
declare("AdaMaxUpdater", updaters.ada_max_updater, differs=_KEEPS_ITS_STEP)
declare("AmsGradUpdater", updaters.ams_grad_updater, differs=_KEEPS_ITS_STEP)

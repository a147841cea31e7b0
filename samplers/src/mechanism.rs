//! Everything that a run does beyond the textbook, each with a switch.

use serde::{Deserialize, Serialize};

macro_rules! mechanisms {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A departure from the textbook. All are on by default, and `Sampling::without` turns one off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Mechanism {
            $($(#[$doc])* $name,)*
        }

        impl Mechanism {
            /// Every mechanism, in the order in which a run meets them.
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

mechanisms! {
    /// The Gaussian effects of a built model are integrated out, whitened or drawn in collapsed blocks, and its
    /// latent classes are summed out.
    Structure,
    /// A generated start first climbs by L-BFGS, while it is very far below the posterior.
    Climb,
    /// The first metric comes from the gradient at the start, and is not the identity.
    InitialScale,
    /// Early in warm-up, the maximum tree depth is lowered.
    DepthRamp,
    /// The metric comes from gradients as well as draws.
    GradientMetric,
    /// The metric is widened along directions that are far from Gaussian.
    Widening,
    /// The target acceptance rate depends on how Gaussian the posterior is, and is not 0.8.
    AdaptiveTarget,
    /// Warm-up ends with a search for other modes, and chains jump between those that matter.
    ModeSearch,
    /// A leapfrog step with a large energy error is redone as smaller substeps, as in WALNUTS.
    StepSplitting,
    /// The scale of centred effects also gets a Metropolis move in non-centred coordinates.
    Interweaving,
    /// A parameter with a mixture prior jumps between the components.
    MixtureJumps,
    /// After divergences, a run starts again with smaller steps.
    Retries,
    /// A run whose chains had not settled starts again with a longer warm-up.
    LongerWarmup,
    /// Where steps are often split, the verdict asks for more effective draws.
    FunnelEss,
}

/// The mechanisms that are on. The default is all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mechanisms {
    off: u32,
}

impl Mechanisms {
    /// The textbook.
    pub const NONE: Self = Self { off: u32::MAX };

    /// Whether this one is on.
    pub fn has(self, mechanism: Mechanism) -> bool {
        self.off & 1 << mechanism as u32 == 0
    }

    /// The same, with this one off.
    pub fn without(self, mechanism: Mechanism) -> Self {
        Self { off: self.off | 1 << mechanism as u32 }
    }
}

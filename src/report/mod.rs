//! Plots as SVG and a report as one HTML file, both behind the feature `plots`, and a fit as a file for ArviZ and R.

#[cfg(feature = "plots")]
mod html;
mod inference_data;
#[cfg(feature = "plots")]
mod markup;
#[cfg(feature = "plots")]
mod plots;
#[cfg(all(feature = "plots", feature = "formula"))]
mod regression;

#[cfg(feature = "plots")]
pub use html::Report;
pub use inference_data::InferenceData;
#[cfg(feature = "plots")]
pub use plots::Plot;

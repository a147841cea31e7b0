//! Reads values back from a plot as a person would: by its labelled ticks.

use priorwise::report::Plot;
use roxmltree::{Document, Node};

pub type Point = (f64, f64);

pub const CHAINS: [&str; 4] = ["#0072B2", "#E69F00", "#009E73", "#CC79A7"];
pub const BLACK: &str = "#000000";
pub const DIVERGENT: &str = "#D55E00";
pub const BARS: &str = "#D5DCE4";

pub struct Picture {
    pub texts: Vec<String>,
    /// The coordinate and the printed number of each tick, across and up.
    pub ticks: [Vec<Point>; 2],
    /// The colour and the coordinates of each line, area and dot.
    shapes: Vec<(String, Vec<Point>)>,
}

fn number(node: Node, attribute: &str) -> f64 {
    node.attribute(attribute).unwrap().parse().unwrap()
}

impl Picture {
    /// Also checks that the SVG is well formed, and that each shape lies inside it.
    pub fn of(plot: &Plot) -> Self {
        let document = Document::parse(plot.svg()).unwrap();
        let mut picture = Self { texts: Vec::new(), ticks: Default::default(), shapes: Vec::new() };
        for node in document.root_element().children() {
            let points = match node.tag_name().name() {
                "text" => {
                    picture.read_text(node);
                    continue;
                }
                "circle" => vec![(number(node, "cx"), number(node, "cy"))],
                "polyline" | "polygon" => {
                    let pairs = node.attribute("points").unwrap().split_whitespace().flat_map(|xy| xy.split_once(','));
                    pairs.map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).collect()
                }
                _ => continue,
            };
            let colour = ["stroke", "fill"].into_iter().flat_map(|name| node.attribute(name)).find(|&is| is != "none");
            picture.shapes.push((colour.unwrap().into(), points));
        }
        let view = document.root_element().attribute("viewBox").unwrap().split(' ');
        let view: Vec<f64> = view.map(|number| number.parse().unwrap()).collect();
        for &(x, y) in picture.shapes.iter().flat_map(|(_, points)| points) {
            assert!(0.0 < x && x < view[2] && 0.0 < y && y < view[3], "({x}, {y}) is outside: {:?}", picture.texts);
        }
        picture
    }

    fn read_text(&mut self, node: Node) {
        let text = node.text().unwrap_or_default().trim();
        match (text.parse(), node.attribute("text-anchor")) {
            (Ok(value), Some("middle")) => self.ticks[0].push((number(node, "x"), value)),
            (Ok(value), Some("end")) => self.ticks[1].push((number(node, "y"), value)),
            _ => {}
        }
        self.texts.push(text.into());
    }

    /// The shapes of one colour, in the units of the ticks. An axis of names keeps its coordinates.
    pub fn shapes(&self, colour: &str) -> Vec<Vec<Point>> {
        let read = |axis: usize, at: f64| match self.ticks[axis][..] {
            [(start, first), .., (end, last)] => first + (at - start) / (end - start) * (last - first),
            _ => at,
        };
        let chosen = self.shapes.iter().filter(|(own, _)| own == colour);
        chosen.map(|(_, points)| points.iter().map(|&(x, y)| (read(0, x), read(1, y))).collect()).collect()
    }

    pub fn points(&self, colour: &str) -> Vec<Point> {
        self.shapes(colour).concat()
    }

    #[track_caller]
    pub fn assert_says(&self, words: &str) {
        assert!(self.texts.iter().any(|text| text.contains(words)), "`{words}` is not in {:?}", self.texts);
    }

    /// The tolerance is about one pixel.
    #[track_caller]
    pub fn assert_near(&self, axis: usize, found: f64, expected: f64) {
        let [(start, first), .., (end, last)] = self.ticks[axis][..] else { panic!("{:?}", self.texts) };
        let pixel = (4.0 * (last - first) / (end - start)).abs();
        assert!((found - expected).abs() <= pixel, "{found} is not within {pixel} of {expected}");
    }

    #[track_caller]
    pub fn assert_points(&self, colour: &str, expected: impl IntoIterator<Item = Point>) {
        let (found, expected) = (self.points(colour), Vec::from_iter(expected));
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.into_iter().zip(expected) {
            self.assert_near(0, found.0, expected.0);
            self.assert_near(1, found.1, expected.1);
        }
    }
}

//! Lays out a picture of a graph, and writes it as Mermaid, Graphviz or SVG.

mod dot;
mod layout;
mod look;
mod mermaid;
mod svg;

use axiom_agent_api::picture::Picture;

#[derive(Clone, Copy)]
pub enum Language {
    Mermaid,
    Dot,
    Svg,
}

pub fn draw(picture: Picture, language: Language) -> String {
    let picture = look::legible(picture);
    match language {
        Language::Mermaid => mermaid::render(&picture),
        Language::Dot => dot::render(&picture),
        Language::Svg => svg::render(&picture),
    }
}

//! Seeded random input for the parsers of our own. `PROPTEST_CASES` makes a longer run.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use sourcebook_core::Result;

use crate::template::Renderer;
use crate::{builder, parameter, yaml};

const TEMPLATE: &str = r#"{{ }} {% %} {# #} % '%02d' '%s' '%9999999999d' '{:9999999999}' ' " \ ( ) [ ] { } , . | * -
    env n form é 9 raw endraw : .zfill( .format( .rjust( env(n '%d'% d d.strftime('% ') Q -d 99f 255Y"#;
const YAML: &str = r#"a 1 0x _ . : - ? , [ ] { } &x *x << ! !!int !!str | > ' " \ # % --- é e+ 9999999999999999999999"#;
const DATE: &str = "2020 02 31 0 9999 - . / T : + Z [UTC] é 24 60";

/// Text made of the words in `pieces`, spaces and line ends.
fn text_of(pieces: &'static str) -> impl Strategy<Value = String> {
    let pieces = Vec::from_iter(pieces.split_whitespace().chain([" ", " ", "\n", "\r"]));
    prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

fn render(source: &str) -> Result<serde_json::Value> {
    let mut renderer = Renderer::new(true);
    renderer.set("n", &3.into());
    renderer.set("form", &"%03d".into());
    renderer.set_parameter(
        &parameter::declared("d", &json!({"type": "datetime"})),
        Ok("2020-02-29".into()),
    );
    renderer.render(&source.into())
}

#[test]
fn a_brace_before_a_newline_renders_as_itself() {
    assert_eq!(render(&builder::literal("{\n")).unwrap(), "{\n");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_template_panics_or_grows_without_bound(text in text_of(TEMPLATE)) {
        for source in [format!("{{{{ {text} }}}}"), format!("{{{{ d.strftime('%{text}') }}}}"), text] {
            prop_assert!(render(&source).map_or(0, |rendered| rendered.to_string().len()) < 16 << 20);
        }
    }

    #[test]
    fn any_text_can_be_written_so_that_it_renders_as_itself(text in text_of(TEMPLATE)) {
        prop_assert_eq!(render(&builder::literal(&text)).unwrap(), text);
    }

    #[test]
    fn whatever_loads_is_written_back_unchanged(text in text_of(YAML)) {
        let document = json!({"text": text, "loaded": yaml::load(text.as_bytes()).ok()});
        prop_assert_eq!(yaml::load(yaml::emit(&document).as_bytes()).unwrap(), document);
    }

    #[test]
    fn a_date_that_is_accepted_reads_back_as_itself(text in text_of(DATE)) {
        let declared = parameter::declared("d", &json!({"type": "datetime"}));
        if let Ok(date) = parameter::value(&declared, Some(&text.into()), false) {
            prop_assert_eq!(parameter::value(&declared, Some(&date), false).unwrap(), date);
        }
    }
}

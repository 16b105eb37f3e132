//! Seeded random input for the parsers of our own. `PROPTEST_CASES` makes a longer run.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use sourcebook_core::Result;

use crate::template::Renderer;
use crate::{builder, parameter, yaml};

const TEMPLATE: &str = r#"{{ }} {% %} {# #} % '%02d' '%s' '%9999999999d' '{:9999999999}' ' " \ ( ) [ ] { } , . | * -
    env n form é 9 raw endraw : .zfill( .format( .rjust( env(n '%d'% d d.strftime('% ') Q -d 99f 255Y"#;
const YAML: &str = r#"a 1 0x _ . : - ? , [ ] { } &x *x << ! !!int !!str | > ' " \ # % --- é e+ 9999999999999999999999"#;
const SCALARS: &str = "no On y ~ null = << 0 1 7 9 0x 0b _ . : - + e ? # ' \" \\ [ { & ! | % --- \
    2020-01-02 \0 \x1B \u{202E} \u{FEFF} \u{FFFF} \\uFFFF é 😀";
const DATE: &str = "2020 02 31 0 9999 - . / T : + Z [UTC] é 24 60";

/// Text made of the words in `pieces`, spaces and line ends.
fn text_of(pieces: &'static str) -> impl Strategy<Value = String> {
    let pieces = Vec::from_iter(pieces.split_whitespace().chain([" ", " ", "\n", "\r"]));
    prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

/// Nested lists and mappings of any numbers, and of texts that look like other types or like syntax.
fn any_value() -> impl Strategy<Value = Value> {
    let text = || {
        let words =
            prop::collection::vec(prop::sample::select(Vec::from_iter(SCALARS.split(' '))), 0..4);
        prop_oneof![
            words.prop_map(|words| words.concat()),
            text_of(SCALARS),
            "[a\\t\u{85}\u{A0}\u{2028}]{1,3}"
        ]
    };
    let scalar = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<u64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        6 => text().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn render(source: &str) -> Result<Value> {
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
        prop_assert_eq!(yaml::load(yaml::write(&document).unwrap().as_bytes()).unwrap(), document);
    }

    #[test]
    fn any_value_is_written_so_that_it_loads_as_itself(key in text_of(SCALARS), value in any_value()) {
        let document = json!({key: value});
        let text = yaml::write(&document).unwrap();
        prop_assert_eq!(yaml::load(text.trim_end().as_bytes()).unwrap(), document, "{}", text);
    }

    #[test]
    fn a_date_that_is_accepted_reads_back_as_itself(text in text_of(DATE)) {
        let declared = parameter::declared("d", &json!({"type": "datetime"}));
        if let Ok(date) = parameter::value(&declared, Some(&text.into()), false) {
            prop_assert_eq!(parameter::value(&declared, Some(&date), false).unwrap(), date);
        }
    }
}

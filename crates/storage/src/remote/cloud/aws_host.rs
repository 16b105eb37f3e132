//! The names of Amazon's own hosts. A region belongs to a partition, which has its own domain.

const USUAL_DOMAIN: &str = "amazonaws.com";
/// The other partitions, by the start of their regions' names, as in botocore's `partitions.json`.
const DOMAINS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
];

/// Which of S3's hosts in a region serves a bucket.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct AwsHost {
    /// The bucket, if it is named in the host and not in the path.
    pub(super) bucket: Option<String>,
    pub(super) is_fips: bool,
    pub(super) is_dualstack: bool,
}

impl AwsHost {
    pub(super) fn endpoint(&self, region: &str) -> String {
        let bucket = self.bucket.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
        let fips = if self.is_fips { "-fips" } else { "" };
        let dualstack = if self.is_dualstack { ".dualstack" } else { "" };
        format!("https://{bucket}s3{fips}{dualstack}.{region}.{}", domain(region))
    }
}

/// The domain of a region outside the usual partition. Each partition has its own names of buckets.
pub(super) fn other_domain(region: &str) -> Option<&'static str> {
    DOMAINS.iter().find(|(start, _)| region.starts_with(start)).map(|(_, domain)| *domain)
}

fn domain(region: &str) -> &'static str {
    other_domain(region).unwrap_or(USUAL_DOMAIN)
}

/// The service that exchanges a web identity for keys.
pub(super) fn token_service(region: &str) -> String {
    format!("https://sts.{region}.{}", domain(region))
}

/// Whether an endpoint is S3's own, where credentials go when no endpoint is named.
pub(super) fn is_amazons(endpoint: &str) -> bool {
    let region = endpoint.strip_prefix("https://s3.").and_then(|rest| rest.split('.').next());
    let is_region = |name: &str| name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
    endpoint == "https://s3.amazonaws.com"
        || region.is_some_and(|it| is_region(it) && endpoint == AwsHost::default().endpoint(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_has_its_partitions_domain() {
        for (region, endpoint) in [
            ("eu-west-1", "https://s3.eu-west-1.amazonaws.com"),
            ("us-gov-west-1", "https://s3.us-gov-west-1.amazonaws.com"),
            ("cn-north-1", "https://s3.cn-north-1.amazonaws.com.cn"),
            ("eusc-de-east-1", "https://s3.eusc-de-east-1.amazonaws.eu"),
        ] {
            assert_eq!(AwsHost::default().endpoint(region), endpoint);
            assert!(is_amazons(endpoint));
        }
        assert_eq!(token_service("cn-north-1"), "https://sts.cn-north-1.amazonaws.com.cn");
        let host = AwsHost { bucket: Some("lab".into()), is_fips: true, is_dualstack: true };
        let expected = "https://lab.s3-fips.dualstack.us-east-1.amazonaws.com";
        assert_eq!(host.endpoint("us-east-1"), expected);
    }

    #[test]
    fn a_similar_host_is_not_amazons() {
        for endpoint in [
            "https://s3.eu-west-1.amazonaws.com.example",
            "https://s3.example/.amazonaws.com",
            "https://s3.a.b.amazonaws.com",
            "http://s3.eu-west-1.amazonaws.com",
        ] {
            assert!(!is_amazons(endpoint), "{endpoint}");
        }
    }
}

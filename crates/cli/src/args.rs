//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint};
use sourcebook::Slice;

#[derive(Parser)]
#[command(name = "sourcebook", bin_name = "sourcebook", version, arg_required_else_help = true)]
#[command(about = "Name data in a YAML catalog, and read it: .npy, HDF5 and tar image archives")]
#[command(after_help = "Examples:
  sourcebook list catalog.yaml
  sourcebook head catalog.yaml weather -n 5
  sourcebook inspect 'scans/*.npy' --arg chunks=1000
  sourcebook head s3://lab/scan.npy --storage-option anon=true
  sourcebook export catalog.yaml scans -p year=2024 --to scans.npy")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Print JSON instead of text for people
    #[arg(long, global = true, display_order = 100)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) remote: RemoteOptions,
}

/// How to reach a remote catalog or data file.
#[derive(Args)]
pub(crate) struct RemoteOptions {
    /// Set an option of the store, such as anon=true or headers.Authorization=TEXT
    #[arg(long = "storage-option", value_name = "NAME=VALUE", global = true, display_order = 98)]
    pub(crate) storage_options: Vec<String>,
    /// Let a remote catalog read the environment, and choose endpoints and the cache's folder
    #[arg(long, global = true, display_order = 99)]
    pub(crate) trust: bool,
}

#[derive(Args)]
pub(crate) struct ListOptions {
    /// Also list the entries of nested catalogs
    #[arg(short, long)]
    pub(crate) recursive: bool,
    /// Open each entry, and show its shape and type
    #[arg(short, long)]
    pub(crate) long: bool,
    /// Only entries with any of these words in their name, description or metadata
    #[arg(long, value_name = "TEXT")]
    pub(crate) search: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum CacheAction {
    /// List the entries, the most recently used first
    List,
    /// Remove every entry
    Clear,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List a catalog's entries
    #[command(after_help = "Examples:
  sourcebook list catalog.yaml
  sourcebook list run.h5 --recursive --long")]
    List {
        /// A YAML catalog, a folder, a Zarr store, or an .npz, HDF5 or netCDF file
        #[arg(value_hint = ValueHint::FilePath)]
        catalog: String,
        #[command(flatten)]
        options: ListOptions,
    },
    /// Show an entry's rendered arguments, opening no data
    #[command(after_help = "Example:
  sourcebook describe catalog.yaml scans -p year=2024")]
    Describe {
        /// A YAML catalog, a folder, an .npz or an HDF5 file
        #[arg(value_hint = ValueHint::FilePath)]
        catalog: String,
        /// The entry; / or . descends into a nested catalog
        entry: String,
        /// Set a parameter of the entry
        #[arg(short, long = "parameter", value_name = "NAME=VALUE", value_parser = pair)]
        parameters: Vec<(String, String)>,
    },
    /// Show a source's schema and partitions
    #[command(after_help = "Examples:
  sourcebook inspect catalog.yaml weather
  sourcebook inspect run.h5 --arg key=/train --json")]
    Inspect {
        #[command(flatten)]
        target: Target,
    },
    /// Print a source's first rows
    #[command(after_help = "Examples:
  sourcebook head catalog.yaml weather -n 5 --columns station,temperature
  sourcebook head scan.npy --rows -3:
  sourcebook head cube.h5 t2m --slice ':,100:200,5'
  sourcebook head run.h5 train --where 'loss < 0.1'
  sourcebook head run.h5 train --rows -5: --follow")]
    Head {
        #[command(flatten)]
        target: Target,
        /// How many rows [default: 10, or all of --rows]
        #[arg(short = 'n', value_name = "N")]
        count: Option<usize>,
        /// Then print new rows as they come, until stopped; with --json, one on each line
        #[arg(short, long, conflicts_with = "partition")]
        follow: bool,
        /// With --follow, wait for a file or an entry that does not exist yet
        #[arg(long, alias = "retry", requires = "follow")]
        wait: bool,
        #[command(flatten)]
        part: SelectionArgs,
    },
    /// Stream a source into a file
    #[command(after_help = "Examples:
  sourcebook export catalog.yaml weather --to weather.parquet
  sourcebook export 'scans/*.npy' --arg combine=concat --rows :1000 --to first.npy
  sourcebook export cube.h5 t2m --slice '...,::4' --to coarse.npy")]
    Export {
        #[command(flatten)]
        target: Target,
        /// The file to write: .npy, .h5, .arrow, .parquet, .csv or .jsonl
        #[arg(long, value_name = "FILE")]
        to: PathBuf,
        /// In CSV, leave text that a spreadsheet would run as a formula unguarded
        #[arg(long, alias = "raw")]
        raw_text: bool,
        #[command(flatten)]
        part: SelectionArgs,
    },
    /// Draw a table's curves, an array's heat map, or a contact sheet of images
    #[command(after_help = "Examples:
  sourcebook plot run.h5 train
  sourcebook plot run.h5 train --columns loss,val_loss --overlay --log --to loss.png
  sourcebook plot 'runs/*.h5' train val --smooth 50
  sourcebook plot catalog.yaml weather --by station
  sourcebook plot cube.h5 t2m --slice '5,100:200' --to plane.png
  sourcebook plot catalog.yaml shapes -n 48 --to shapes.svg")]
    Plot {
        #[command(flatten)]
        target: Target,
        /// Further entries to compare with the first, such as `val`
        #[arg(value_name = "ENTRY")]
        compared: Vec<String>,
        #[command(flatten)]
        options: PlotOptions,
        #[command(flatten)]
        part: SelectionArgs,
    },
    /// Print a catalog for the data in a folder
    #[command(after_help = "Example:
  sourcebook init data --to data/catalog.yaml")]
    Init {
        /// The folder to look through, with those below it
        #[arg(value_hint = ValueHint::DirPath)]
        folder: PathBuf,
        /// Write a new file instead, whose paths start from its own folder
        #[arg(long, value_name = "FILE")]
        to: Option<PathBuf>,
    },
    /// Open every entry, and report each one's errors
    #[command(after_help = "Examples:
  sourcebook check catalog.yaml --lock
  sourcebook check catalog.yaml --locked --json")]
    Check {
        /// A YAML catalog, a folder, an .npz or an HDF5 file
        #[arg(value_hint = ValueHint::AnyPath)]
        catalog: String,
        /// Record each entry's files, sizes, SHA-256 and schema beside the catalog
        #[arg(long, conflicts_with = "locked")]
        lock: bool,
        /// Fail each entry that differs from that record
        #[arg(long)]
        locked: bool,
    },
    /// List or clear the downloads, unpacked archives and indexes in the cache
    #[command(after_help = "Examples:
  sourcebook cache list
  sourcebook cache clear")]
    Cache {
        #[command(subcommand)]
        action: Option<CacheAction>,
        /// The folder that `cache_storage` names [default: the usual cache]
        #[arg(long, value_name = "FOLDER", global = true)]
        folder: Option<PathBuf>,
    },
    /// Build an image archive's index ahead of its use
    #[command(after_help = "Examples:
  sourcebook index train/
  sourcebook index catalog.yaml imagenet --to imagenet.index --classes-to classes.txt")]
    Index {
        #[command(flatten)]
        target: Target,
        /// Also write a portable index, for the `index` argument on other machines
        #[arg(long, value_name = "FILE")]
        to: Option<PathBuf>,
        /// Also write the classes, one a line, for the `class_map` argument of another split
        #[arg(long, value_name = "FILE")]
        classes_to: Option<PathBuf>,
    },
    /// List the drivers and their arguments
    #[command(after_help = "Example:
  sourcebook drivers --json")]
    Drivers,
    /// List the OpenCL devices
    #[command(after_help = "Example:
  sourcebook devices --json")]
    Devices,
    /// Print a shell's completion script
    #[command(after_help = "Example:
  sourcebook completions bash > ~/.local/share/bash-completion/completions/sourcebook")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// A catalog's entry, or a data file alone.
#[derive(Args, Clone)]
pub(crate) struct Target {
    /// A catalog, or else a data file, a folder or a quoted glob
    #[arg(value_name = "CATALOG|FILE", value_hint = ValueHint::AnyPath)]
    pub(crate) path: String,
    /// The catalog's entry; / or . descends into a nested catalog
    pub(crate) entry: Option<String>,
    /// Set a parameter of the entry
    #[arg(short, long = "parameter", value_name = "NAME=VALUE", value_parser = pair, requires = "entry")]
    pub(crate) parameters: Vec<(String, String)>,
    /// The file's driver [default: detected]
    #[arg(long, value_name = "NAME")]
    pub(crate) driver: Option<String>,
    /// Set an argument of the driver
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = pair)]
    pub(crate) args: Vec<(String, String)>,
}

/// Which part of a source to read.
#[derive(Args, Clone)]
pub(crate) struct SelectionArgs {
    /// Only this partition, counted from 0; --rows then counts within it
    #[arg(long, value_name = "I")]
    pub(crate) partition: Option<usize>,
    /// Only rows A up to B, as in a Python slice
    #[arg(long, value_name = "A:B", value_parser = row_bounds, allow_hyphen_values = true)]
    pub(crate) rows: Option<(Option<i64>, Option<i64>)>,
    /// Only a slice as in NumPy, such as ':,100:200,5'; it counts within --partition and --rows
    #[arg(long, value_name = "INDICES", allow_hyphen_values = true)]
    pub(crate) slice: Option<Slice>,
    /// Only these columns, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) columns: Option<Vec<String>>,
    /// Only a table's rows that meet a condition, such as "(a > 1) & (site == 'x')"
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
}

/// How to draw a plot.
#[derive(Args)]
pub(crate) struct PlotOptions {
    /// The file to write: .svg or .png [default: the terminal]
    #[arg(long, value_name = "FILE")]
    pub(crate) to: Option<PathBuf>,
    /// The column for the x axis, or `row` [default: the index, if it is in order]
    #[arg(short, long, value_name = "COLUMN")]
    pub(crate) x: Option<String>,
    /// Draw a curve for each value of this column
    #[arg(long, value_name = "COLUMN")]
    pub(crate) by: Option<String>,
    /// Draw the running mean of N rows
    #[arg(long, value_name = "N")]
    pub(crate) smooth: Option<usize>,
    /// Make the y axis logarithmic, or a heat map's colour bar
    #[arg(long)]
    pub(crate) log: bool,
    /// Draw all curves in one panel
    #[arg(long)]
    pub(crate) overlay: bool,
    /// Draw a 2-D array as a heat map [default: for a 2-D --slice of more axes]
    #[arg(long, alias = "heatmap")]
    pub(crate) heat_map: bool,
    /// How many images [default: 24, or 12 in the terminal]
    #[arg(short = 'n', value_name = "N")]
    pub(crate) images: Option<usize>,
    /// The title [default: the source's own, or its name]
    #[arg(long, value_name = "TEXT")]
    pub(crate) title: Option<String>,
    /// The size in pixels, or in the terminal's characters
    #[arg(long, value_name = "WxH", value_parser = size)]
    pub(crate) size: Option<(u32, u32)>,
}

fn size(text: &str) -> Result<(u32, u32), &'static str> {
    let sides = text.split_once(['x', 'X']).and_then(|(w, h)| w.parse().ok().zip(h.parse().ok()));
    sides.ok_or("expected WIDTHxHEIGHT, such as 1200x800")
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn row_bounds(text: &str) -> Result<(Option<i64>, Option<i64>), &'static str> {
    let bound = |text: &str| {
        Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose().ok()
    };
    let bounds = text.split_once(':').and_then(|(start, end)| bound(start).zip(bound(end)));
    bounds.ok_or("expected A:B, such as 10:20, :5 or -3:")
}

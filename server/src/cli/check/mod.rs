//! `axiom check`.

mod formats;

use std::path::PathBuf;

use axiom_agent_api::Target;
use axiom_schema::{Finding, Severity};
use axiom_session::check::{Checked, Hosts, Levels, check_all};
use axiom_session::wording::counted;
use clap::ValueEnum;

use super::terminal::{complain, print, print_json};
use super::{CommandError, Status, excerpt};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Graph files, files that belong to one, or folders, or - for stdin
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also check what this target cannot run
    #[arg(long, value_enum)]
    target: Option<TargetName>,
    /// Also report each use of something that Axiom does not have
    #[arg(long)]
    portable: bool,
    /// Leave out the warnings and lints with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
    /// Treat findings with this code, or all warnings, as errors
    #[arg(long, value_name = "CODE|warnings", value_delimiter = ',')]
    deny: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// Source excerpts with carets
    #[default]
    Human,
    /// One report for each file
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

#[derive(Clone, Copy, ValueEnum)]
enum TargetName {
    Browser,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    let levels = Levels::new(&arguments.allow, &arguments.deny)?;
    let target = arguments.target.map(|TargetName::Browser| Target::Browser);
    let hosts = Hosts { target, is_portable: arguments.portable };
    let results = check_all(&arguments.paths, hosts, &levels, |file, texts| {
        let name_of = |finding: &Finding| file.path_of(finding).display().to_string();
        (arguments.format == Format::Human)
            .then(|| excerpt::render_all(texts, file.located(), name_of))
    });
    let mut status = Status::Success;
    let mut files = Vec::new();
    for result in results {
        match result {
            Ok((file, excerpts)) => {
                if let Some(excerpts) = excerpts {
                    print(&excerpts)?;
                }
                files.push(file);
            }
            Err(error) => {
                complain("error", &error.to_string());
                status = Status::NotDone;
            }
        }
    }
    let mut errors = files.iter().flat_map(|file| &file.report.errors);
    if let Some(Finding { code, .. }) = errors.find(|error| levels.allows(error.code)) {
        complain("note", &format!("{code} makes a graph invalid, so --allow does not hide it"));
    }
    let all = || files.iter().flat_map(Checked::findings);
    let errors = all().filter(|finding| finding.severity == Severity::Error).count();
    match arguments.format {
        Format::Human if files.is_empty() => Status::Success,
        Format::Human => {
            print(&summary(files.len(), errors, all().count() - errors, all().next()))?
        }
        Format::Json => print_json(&formats::json(&files))?,
        Format::Github => print(&formats::github(&files))?,
        Format::Sarif => print_json(&formats::sarif(&files))?,
    };
    Ok(status.max(if errors > 0 { Status::Wrong } else { Status::Success }))
}

fn summary(files: usize, errors: usize, warnings: usize, first: Option<&Finding>) -> String {
    let files = counted(files, "file");
    let Some(Finding { code, .. }) = first else {
        return format!("Checked {files}: no findings.\n");
    };
    let (errors, warnings) = (counted(errors, "error"), counted(warnings, "warning"));
    format!(
        "Checked {files}: {errors}, {warnings}. To learn about a code, run `axiom explain \
         {code}`.\n"
    )
}

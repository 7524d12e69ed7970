//! Writes certificates in either form.

use std::io::{self, Write};

use super::{Content, Form, archive, certificate_json};
use crate::protocol::{Certificate, Malformed};

/// Writes JSON Lines or an archive. An archive that is not [finished](Self::finish) reads as cut short.
///
/// ```
/// use quorate::{
///     formats::{Form, Reader, Source, Writer},
///     protocol::Input,
/// };
///
/// # use quorate::workload::{Spec, Workload};
/// # let certificate = Workload::new(Spec { validators: 4, certificates: 3, ..Spec::default() })?.certificates().remove(0);
/// let mut writer = Writer::new(Vec::new(), Form::Binary)?;
/// writer.write(&certificate)?;
/// let archive = writer.finish()?;
///
/// let record = Reader::new(Source::from_bytes("archive", archive)).next().unwrap()?;
/// assert_eq!(record.parse().unwrap(), certificate);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Writer<W> {
    out: W,
    form: Form,
    records: u64,
}

impl<W: Write> Writer<W> {
    /// Starts the file. `out` should be buffered.
    pub fn new(mut out: W, form: Form) -> io::Result<Self> {
        if form == Form::Binary {
            out.write_all(&Content::Certificates.header(Content::Certificates.latest_version()))?;
        }
        Ok(Self { out, form, records: 0 })
    }

    /// Adds a certificate.
    pub fn write(&mut self, certificate: &Certificate) -> io::Result<()> {
        self.write_record(Ok(certificate))
    }

    /// Adds a certificate, or a record that reads as malformed and so keeps later ones at their `seq`.
    pub fn write_record(&mut self, record: Result<&Certificate, &Malformed>) -> io::Result<()> {
        match (self.form, record) {
            (Form::Binary, _) => archive::write_record(&mut self.out, self.records, record)?,
            (Form::Json, Ok(certificate)) => certificate_json::write_certificate(&mut self.out, certificate)?,
            (Form::Json, Err(malformed)) => certificate_json::write_unreadable(&mut self.out, malformed)?,
        }
        self.records += 1;
        Ok(())
    }

    /// Ends the file, flushes it and gives `out` back.
    pub fn finish(mut self) -> io::Result<W> {
        if self.form == Form::Binary {
            archive::write_end(&mut self.out, self.records)?;
        }
        self.out.flush()?;
        Ok(self.out)
    }
}

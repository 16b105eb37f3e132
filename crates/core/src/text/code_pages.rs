//! The code pages in which DOS programs and Excel's "CSV (MS-DOS)" save Latin scripts. The WHATWG
//! Encoding Standard lacks them, and so does `encoding_rs`.

/// An encoding of one byte for each character, whose lower half is ASCII.
#[derive(Debug, PartialEq, Eq)]
pub struct CodePage {
    pub(super) name: &'static str,
    /// The characters of the bytes 0x80 to 0xFF.
    upper_half: &'static str,
}

pub(super) static CP437: CodePage = CodePage {
    name: "cp437",
    upper_half: "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
                 └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}",
};

pub(super) static CP850: CodePage = CodePage {
    name: "cp850",
    upper_half: "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐\
                 └┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}",
};

pub(super) static CP852: CodePage = CodePage {
    name: "cp852",
    upper_half: "ÇüéâäůćçłëŐőîŹÄĆÉĹĺôöĽľŚśÖÜŤťŁ×čáíóúĄąŽžĘę¬źČş«»░▒▓│┤ÁÂĚŞ╣║╗╝Żż┐\
                 └┴┬├─┼Ăă╚╔╩╦╠═╬¤đĐĎËďŇÍÎě┘┌█▄ŢŮ▀ÓßÔŃńňŠšŔÚŕŰýÝţ´\u{ad}˝˛ˇ˘§÷¸°¨˙űŘř■\u{a0}",
};

impl CodePage {
    pub(super) fn decode(&self, bytes: &[u8]) -> String {
        let characters = Vec::from_iter(('\0'..='\x7F').chain(self.upper_half.chars()));
        bytes.iter().map(|byte| characters[usize::from(*byte)]).collect()
    }
}
